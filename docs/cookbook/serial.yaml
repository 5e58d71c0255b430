jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  serial:
    when:
      - elapsed >= 61m
      - gpus == 0
      - cpus >= 4  # ours, in place of its floor of 100 wasted CPU-hours
      - mean(cpu.cores) >= 0.85 over job
      - mean(cpu.cores) <= 1.05 over job  # ours: the margin
