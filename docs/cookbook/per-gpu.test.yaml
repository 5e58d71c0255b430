config: per-gpu.yaml
tests:
  - name: memory that is used is no fault
    jobs:
      - {gpus: 1, cpus: 32, use: {mem.util: 50% for 70m}}
      - {gpus: 1, mem: 500GB, use: {mem.util: 10% for 70m}}
      - {gpus: 1, mem: 500GB, use: {mem.util: 90% for 70m}}
      - {cpus: 64, mem: 500GB, use: {mem.util: 10% for 70m}}
    expect:
      - {at: 61m, job: 1, rule: cores-per-gpu}
      - {at: 61m, job: 2, rule: memory-per-gpu}
