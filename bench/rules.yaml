# The benchmark's ten rules, and where the simulated cluster's samples lie.
cluster: simulated
timezone: UTC
jobs: {source: slurm, timeout: 10m}
retention: 2d
history: {retention: 2d, sacct: false} # never the real accounting of the machine
mail: {folder: mail, domain: example.edu}

metrics:
  - source: influx
    url: http://127.0.0.1:8086
    database: simulated
    interval: 1m
    lag: 2m
    timeout: 10m
    gpu_tag: gpu
    series:
      cpu.cores: {measurement: cpu, field: value, job_tag: job, unit: cores}
      mem.used: {measurement: mem, field: value, job_tag: job, unit: bytes}
      gpu.util: {measurement: gpu_util, field: value, job_tag: job, unit: "%"}
      gpu.mem: {measurement: gpu_mem, field: value, job_tag: job, unit: MiB}

defaults:
  except: [{interactive: true, first: 8h}, {name: "*jupyter*"}]

rules:
  idle-gpu:
    when: max(gpu.util) < 1% over 30m on any gpu
  gpu-abandoned:
    when: max(gpu.util) < 1% over 3h on all gpus
    steps: [{mail: owner}, {after: 2h, cancel: true, when: time_left >= 3h}]
  gpu-little-used:
    when: mean(gpu.util) < 15% over 6h
    unless: idle-gpu
  gpu-rarely-busy:
    when: p95(gpu.util) < 20% over 24h
    unless: idle-gpu
  gpu-too-large:
    when: [max(gpu.mem) < 8GB over 6h, mean(gpu.util) < 30% over 6h]
  idle-cpus:
    match: {partition: cpu}
    when: [cpus >= 8, mean(cpu.util) < 10% over 2h]
  idle-node:
    when: [nodes >= 2, mean(cpu.util) < 1% over 1h on any node]
  serial:
    when: [gpus == 0, mean(cpu.cores) < 1.2 over 10m on all nodes]
    unless: idle-cpus
  cpus-little-used:
    when: mean(cpu.util) < 25% over 24h
    unless: idle-cpus
  too-much-memory:
    when: [mem >= 32GB, max(mem.util) < 10% over 24h]
