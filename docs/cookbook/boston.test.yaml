config: boston.yaml
tests:
  - name: one working GPU saves a job
    jobs:
      - {gpus: 2, use: {gpu.util: 0% for 2h10m}}
      - {gpus: 2, runs_for: 2h10m, use: {gpu.util: [0%, 40%]}}
    expect:
      - {at: 90m, job: 1, mail: owner}
      - {at: 2h, job: 1, cancel: true}
