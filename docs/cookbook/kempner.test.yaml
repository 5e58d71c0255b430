config: kempner.yaml
tests:
  - name: a request that fits the H100 nodes is too large for the others
    jobs:
      - &job {partition: kempner_h100, gpus: 2, cpus: 48, mem: 720GB, runs_for: 5m}
      - {<<: *job, partition: kempner}
      - {<<: *job, partition: kempner_h200}
      - {<<: *job, partition: kempner_rtx, cpus: 32}
      - {<<: *job, mem: 722GB}
    expect:
      - {at: 0s, job: 2, rule: kempner}
      - {at: 0s, job: 3, rule: h200}
      - {at: 0s, job: 4, rule: rtx}
      - {at: 0s, job: 5, rule: h100}
