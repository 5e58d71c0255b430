jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu}
every: 30m

digests:
  low-gpu-use:
    at: mon 09:00
    match: {partition: gpu}
    when: [gpu.util <= 25%, gpu_hours >= 50, gpu_share >= 2%]
  low-cpu-use:
    at: mon 09:00
    match: {partition: cpu}
    when: [cpu.util <= 60%, cpu_hours >= 50, cpu_share >= 2%]
    top: 15
