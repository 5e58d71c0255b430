jobs: {source: slurm}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

metrics:
  source: prometheus
  url: http://localhost:9090
  host_tag: Hostname
  gpu_tag: gpu
  series:
    gpu.util: {field: DCGM_FI_DEV_GPU_UTIL, unit: "%"}
    gpu.sm_active: {field: DCGM_FI_PROF_SM_ACTIVE, unit: ratio}
    gpu.tensor_active: {field: DCGM_FI_PROF_PIPE_TENSOR_ACTIVE, unit: ratio}
rules:
  few-multiprocessors:
    when:
      - elapsed >= 30m
      - mean(gpu.util) >= 70% over job
      - mean(gpu.sm_active) <= 15% over job
  no-tensor-cores:
    when:
      - elapsed >= 30m
      - mean(gpu.util) >= 70% over job
      - mean(gpu.tensor_active) <= 10% over job
    unless: few-multiprocessors
