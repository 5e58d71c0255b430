config: low-use.yaml
tests:
  - name: each level catches its own job
    jobs:
      - {gpus: 1, runs_for: 40m, use: {gpu.util: 20%, cpu.util: 10%}}
      - {cpus: 8, runs_for: 40m, use: {cpu.util: 50%, mem.util: 5%}}
      - {cpus: 8, mem: 500GB, runs_for: 40m, use: {cpu.util: 95%, mem.util: 5%}}
      - {cpus: 8, mem: 500GB, runs_for: 40m, use: {cpu.util: 95%, mem.util: "80% for 2m, 5%"}}
    expect:
      - {at: 30m, job: 1, rule: low-gpu}
      - {at: 30m, job: 2, rule: low-cpu}
      - {at: 30m, job: 3, rule: unused-memory}
