jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:  # ours: the mean and its window
  gpu:
    when: mean(gpu.util) <= 40% over 1h
  cpu:
    when:
      - cpus > 1
      - mean(cpu.util) < 20% over 1h or mean(cpu.util) > 200% over 1h
  memory:
    when:
      - mem > 2GB
      - mean(mem.util) < 20% over 1h or mean(mem.util) > 150% over 1h
