jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu}
every: 30m

digests:
  idle-gpu-hours:
    at: mon 09:00
    when: zero_gpu_hours >= 100
