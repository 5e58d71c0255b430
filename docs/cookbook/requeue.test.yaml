config: requeue.yaml
tests:
  - name: only the owner of a batch job is warned
    jobs:
      - {gpus: 1, runs_for: 70m, use: {gpu.util: 0%}}
      - {gpus: 1, runs_for: 70m, use: {gpu.util: 0%}, interactive: true}
    expect:
      - {at: 1h, job: 1, rule: requeue-and-hold}
