config: nvidia.yaml
tests:
  - name: a claim holds the ladder, up to the limit
    jobs:
      - &job {gpus: 8, use: {gpu.util: 0% for 3h30m}}
      - {<<: *job, comment: "alerter:snooze=90m loading a model"}
      - {<<: *job, comment: "alerter:snooze=7d"}
    expect:
      - {at: 15m, job: 1, mail: owner}
      - {at: 30m, job: 1, cancel: true}
      - {at: 90m, job: 2, mail: owner}
      - {at: 105m, job: 2, cancel: true}
      - {at: 3h, job: 3, mail: owner}
      - {at: 3h15m, job: 3, cancel: true}
