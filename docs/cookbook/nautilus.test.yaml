config: nautilus.yaml
tests:
  - name: outside the bounds on either side
    jobs:
      - {gpus: 1, cpus: 4, runs_for: 70m, use: {gpu.util: 30%, cpu.util: 90%, mem.util: 50%}}
      - {cpus: 4, runs_for: 70m, use: {cpu.util: 250%, mem.util: 10%}}
      - {cpus: 4, runs_for: 70m, use: {cpu.util: 10%, mem.util: 160%}}
    expect:
      - {at: 1h, job: 1, rule: gpu}
      - {at: 1h, job: 2, rule: cpu}
      - {at: 1h, job: 2, rule: memory}
      - {at: 1h, job: 3, rule: cpu}
      - {at: 1h, job: 3, rule: memory}
  - name: the smallest request is exempt
    jobs: {cpus: 1, mem: 2GB, runs_for: 70m, use: {cpu.util: 0%, mem.util: 1%}}
    expect: []
