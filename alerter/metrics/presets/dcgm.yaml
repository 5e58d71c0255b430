# NVIDIA's dcgm-exporter. A GPU is its job's by the label hpc_job, or else by Slurm's index.
source: prometheus
interval: 30s
lag: 1m
host_tag: [Hostname, hostname, instance]
gpu_tag: [gpu, GPU_I_ID]
series:
  gpu.util:
    - field: DCGM_FI_DEV_GPU_UTIL
      unit: "%"
      # On a MIG slice this is absent or a constant 0.
      <<: &card {job_tag: hpc_job, where: {hpc_job: /./, GPU_I_ID: ""}}
    - field: DCGM_FI_PROF_GR_ENGINE_ACTIVE
      unit: ratio
      <<: &slice {job_tag: hpc_job, slices: true, where: {hpc_job: /./}}
    - field: DCGM_FI_DEV_GPU_UTIL
      unit: "%"
      # No index is trusted on a node that reports a slice: Slurm counts each as a GPU.
      <<: &unnamed {where: {hpc_job: ""}}
    - {field: DCGM_FI_PROF_GR_ENGINE_ACTIVE, unit: ratio, <<: *unnamed}
  gpu.mem:
    - {field: DCGM_FI_DEV_FB_USED, unit: MiB, <<: *slice}
    - {field: DCGM_FI_DEV_FB_USED, unit: MiB, <<: *unnamed}
  gpu.mem_util:
    - field: DCGM_FI_DEV_FB_USED
      per: &total [DCGM_FI_DEV_FB_USED, DCGM_FI_DEV_FB_FREE]
      unit: ratio
      <<: *slice
    - {field: DCGM_FI_DEV_FB_USED, per: *total, unit: ratio, <<: *unnamed}
  gpu.power:  # a slice repeats its whole card's
    - {field: DCGM_FI_DEV_POWER_USAGE, unit: W, <<: *card}
    - {field: DCGM_FI_DEV_POWER_USAGE, unit: W, <<: *unnamed}
  gpu.sm_active:
    - {field: DCGM_FI_PROF_SM_ACTIVE, unit: ratio, <<: *slice}
    - {field: DCGM_FI_PROF_SM_ACTIVE, unit: ratio, <<: *unnamed}
