# ROCm/device-metrics-exporter, with or without the prefix amd_.
# A GPU is its job's by the label job_id, or else by Slurm's index.
source: prometheus
interval: 1m
lag: 2m
host_tag: [hostname, instance]
gpu_tag: gpu_id
series:
  gpu.util:
    - <<:
        - &util {field: gpu_gfx_activity, unit: "%"}
        # Activity and power hold only for a whole card, or for its partition 0.
        - &first {job_tag: job_id, where: {job_id: /./, gpu_partition_id: "/^(|0|NA)$/"}}
    - <<: [&amd_util {field: amd_gpu_gfx_activity, unit: "%"}, *first]
    - <<:
        - *util
        # This entry gives no value. Its second tag shows that the node has partitions, and then
        # no index is trusted there: Slurm counts each partition as a GPU.
        - &further {gpu_tag: [gpu_id, gpu_partition_id], where: {gpu_partition_id: "/^[1-9]/"}}
    - <<: [*amd_util, *further]
    - <<: [*util, &unnamed {where: {job_id: "", gpu_partition_id: "/^(|0|NA)$/"}}]
    - <<: [*amd_util, *unnamed]
  gpu.mem:
    - <<:
        - &used {field: gpu_used_vram, unit: MiB}
        - &named {job_tag: job_id, gpu_tag: [gpu_id, gpu_partition_id], where: {job_id: /./}}
    - <<: [&amd_used {field: amd_gpu_used_vram, unit: MiB}, *named]
    - <<: [*used, *further]
    - <<: [*amd_used, *further]
    - <<: [*used, *unnamed]
    - <<: [*amd_used, *unnamed]
  gpu.mem_util:
    - <<: [&full {field: gpu_used_vram, per: gpu_total_vram, unit: ratio}, *named]
    - <<: [&amd_full {field: amd_gpu_used_vram, per: amd_gpu_total_vram, unit: ratio}, *named]
    - <<: [*full, *further]
    - <<: [*amd_full, *further]
    - <<: [*full, *unnamed]
    - <<: [*amd_full, *unnamed]
  gpu.power:
    - <<: [&power {field: gpu_power_usage, unit: W}, *first]
    - <<: [&amd_power {field: amd_gpu_power_usage, unit: W}, *first]
    - <<: [*power, *further]
    - <<: [*amd_power, *further]
    - <<: [*power, *unnamed]
    - <<: [*amd_power, *unnamed]
