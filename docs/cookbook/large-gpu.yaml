jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  large-gpu:
    match: {gpu_model: ["a100*", "h100*"]}  # ours: the models
    when:
      - elapsed >= 61m
      - cpus_per_gpu <= 2
      - mean(gpu.util) > 0% over job
      - mean(gpu.util) <= 15% over job
      - max(gpu.mem) <= 10GB over job on all gpus
      - max(mem.used) <= 32GB over job
    advice: This job would fit a MIG slice.
