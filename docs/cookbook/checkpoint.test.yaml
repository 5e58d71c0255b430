config: checkpoint.yaml
tests:
  - name: a batch job is warned, and cancelled an hour later
    jobs:
      - {gpus: 1, runs_for: 130m, use: {gpu.util: 0%}}
      - {gpus: 1, runs_for: 130m, use: {gpu.util: 0%}, interactive: true}
    expect:
      - {at: 1h, job: 1, rule: checkpoint-and-cancel}
      - {at: 2h, job: 1, cancel: true}
