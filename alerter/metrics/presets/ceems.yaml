# The CEEMS exporter, whose label `uuid` is the job's id, with dcgm-exporter for the GPUs.
source: prometheus
interval: 1m
lag: 2m
host_tag: [hostname, instance]
gpu_tag: [gpu, GPU_I_ID, gpuiid]
series:
  cpu.cores:
    field: [ceems_compute_unit_cpu_user_seconds_total, ceems_compute_unit_cpu_system_seconds_total]
    unit: s
    counter: true
    job_tag: uuid
  mem.used:
    field: ceems_compute_unit_memory_rss_bytes
    unit: bytes
    job_tag: uuid
    misses_shared_memory: true
  gpu.util:
    - field: DCGM_FI_DEV_GPU_UTIL
      unit: "%"
      # On a MIG slice this is absent or a constant 0.
      where: &renamed_card {gpuuuid: /./, gpuiid: "", GPU_I_ID: ""}
      <<: &renamed  # CEEMS's manual has Prometheus rename two of dcgm-exporter's labels
        host_tag: &host [Hostname, hostname, instance]
        where: {gpuuuid: /./}
        job_tag: uuid
        job_from:
          field: ceems_compute_unit_gpu_index_flag
          match: {gpuuuid: gpuuuid, gpuiid: gpuiid}
    - field: DCGM_FI_DEV_GPU_UTIL
      unit: "%"
      where: &plain_card {gpuuuid: "", GPU_I_ID: ""}
      <<: &plain
        host_tag: *host
        where: {gpuuuid: ""}
        job_tag: uuid
        job_from:
          field: ceems_compute_unit_gpu_index_flag
          match: {UUID: gpuuuid, GPU_I_ID: gpuiid}
    - <<: [*renamed, &engine {field: DCGM_FI_PROF_GR_ENGINE_ACTIVE, unit: ratio, slices: true}]
    - <<: [*plain, *engine]
  gpu.mem:
    - <<: [*renamed, &used {field: DCGM_FI_DEV_FB_USED, unit: MiB, slices: true}]
    - <<: [*plain, *used]
  gpu.mem_util:
    - per: &total [DCGM_FI_DEV_FB_USED, DCGM_FI_DEV_FB_FREE]
      unit: ratio
      <<: [*renamed, *used]
    - {per: *total, unit: ratio, <<: [*plain, *used]}
  gpu.power:  # a slice repeats its whole card's
    - {field: DCGM_FI_DEV_POWER_USAGE, unit: W, where: *renamed_card, <<: *renamed}
    - {field: DCGM_FI_DEV_POWER_USAGE, unit: W, where: *plain_card, <<: *plain}
  gpu.sm_active:
    - <<: [*renamed, &sm {field: DCGM_FI_PROF_SM_ACTIVE, unit: ratio, slices: true}]
    - <<: [*plain, *sm]
