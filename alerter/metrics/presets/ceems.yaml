# The CEEMS exporter, whose label `uuid` is the job's id, with dcgm-exporter for the GPUs.
source: prometheus
interval: 1m
lag: 2m
host_tag: [hostname, instance]
gpu_tag: [gpu, GPU_I_ID]
series:
  cpu.cores:
    field: [ceems_compute_unit_cpu_user_seconds_total, ceems_compute_unit_cpu_system_seconds_total]
    unit: s
    counter: true
    job_tag: uuid
  mem.used: {field: ceems_compute_unit_memory_rss_bytes, unit: bytes, job_tag: uuid}
  gpu.util:
    - field: DCGM_FI_DEV_GPU_UTIL
      unit: "%"
      where: {GPU_I_ID: ""}  # on a MIG slice this is absent or a constant 0
      <<: &claimed
        host_tag: [Hostname, hostname, instance]
        job_tag: uuid
        job_from:
          field: ceems_compute_unit_gpu_index_flag
          match: {UUID: gpuuuid, GPU_I_ID: gpuiid}
    - {field: DCGM_FI_PROF_GR_ENGINE_ACTIVE, unit: ratio, slices: true, <<: *claimed}
  gpu.mem: {field: DCGM_FI_DEV_FB_USED, unit: MiB, slices: true, <<: *claimed}
  gpu.mem_util:
    field: DCGM_FI_DEV_FB_USED
    per: [DCGM_FI_DEV_FB_USED, DCGM_FI_DEV_FB_FREE]
    unit: ratio
    slices: true
    <<: *claimed
  gpu.power: {field: DCGM_FI_DEV_POWER_USAGE, unit: W, where: {GPU_I_ID: ""}, <<: *claimed}
  gpu.sm_active: {field: DCGM_FI_PROF_SM_ACTIVE, unit: ratio, slices: true, <<: *claimed}
