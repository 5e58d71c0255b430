config: digest-low-efficiency.yaml
tests:
  - name: a large user of half-idle cores, beside a small one and a busy one
    jobs:
      - {user: ada, partition: cpu, cpus: 512, runs_for: 4h, use: {cpu.util: 50%}}
      - {user: ben, partition: cpu, cpus: 16, runs_for: 4h, use: {cpu.util: 5%}}
      - {user: chen, partition: cpu, cpus: 512, runs_for: 4h, use: {cpu.util: 95%}}
    expect: {at: 9h, digest: low-cpu-use, user: ada}
  - name: slow GPUs count only in their partition
    jobs:
      - {user: ada, partition: gpu, gpus: 16, runs_for: 4h, use: {gpu.util: 20%}}
      - {user: ben, partition: own, gpus: 16, runs_for: 4h, use: {gpu.util: 20%}}
    expect: {at: 9h, digest: low-gpu-use, user: ada}
