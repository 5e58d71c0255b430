config: digest-repeat-offenders.yaml
tests:
  - name: the sponsor is copied the second time, and the admins the fourth
    jobs:
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}}
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}, start: 14d}
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}, start: 28d}
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}, start: 42d}
    expect:
      - {at: 9h, digest: wasted-gpus, mail: owner}
      - {at: 14d9h, digest: wasted-gpus, mail: [owner, sponsor]}
      - {at: 28d9h, digest: wasted-gpus, mail: [owner, sponsor]}
      - {at: 42d9h, digest: wasted-gpus, mail: [owner, sponsor, admins]}
  - name: one good fortnight starts the count again
    jobs:
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}}
      - {gpus: 128, runs_for: 8h, use: {gpu.util: 10%}, start: 21d}
    expect:
      - {at: 9h, digest: wasted-gpus, mail: owner}
      - {at: 21d9h, digest: wasted-gpus, mail: owner}
