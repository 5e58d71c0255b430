config: digest-limit.yaml
tests:
  - name: the admins are copied in the third week
    jobs:
      - {gpus: 64, runs_for: 4h, use: {gpu.util: 10%}}
      - {gpus: 64, runs_for: 4h, use: {gpu.util: 10%}, start: 7d}
      - {gpus: 64, runs_for: 4h, use: {gpu.util: 10%}, start: 14d}
    expect:
      - {at: 9h, digest: limit-repeat-offenders, mail: owner}
      - {at: 7d9h, digest: limit-repeat-offenders, mail: owner}
      - {at: 14d9h, digest: limit-repeat-offenders, mail: [owner, admins]}
