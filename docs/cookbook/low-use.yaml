jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  low-gpu:
    when: [elapsed >= 30m, mean(gpu.util) <= 25% over job]
  low-cpu:
    when: [elapsed >= 30m, gpus == 0, mean(cpu.util) <= 60% over job]
  unused-memory:
    when:
      - elapsed >= 30m
      - mem >= 100GB  # ours, in place of its floor of 65 unused TB-hours
      - max(mem.util) <= 35% over job
