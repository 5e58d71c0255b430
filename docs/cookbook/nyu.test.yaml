config: nyu.yaml
tests:
  - name: 55% is cancelled on gh, warned about on gl and fine elsewhere
    jobs:
      - &job {node: gh001, gpus: 1, use: {gpu.util: 55% for 2h10m}}
      - {<<: *job, node: gl001}
      - {<<: *job, node: gv001}
    expect:
      - {at: 1h, job: 1, rule: gh, mail: owner}
      - {at: 1h, job: 2, rule: gl-ga-gr, mail: owner}
      - {at: 2h, job: 1, cancel: true}
  - name: 5% is cancelled anywhere
    jobs:
      - {node: ga001, gpus: 1, use: {gpu.util: 5% for 2h10m}}
      - {node: gv001, gpus: 1, use: {gpu.util: 5% for 2h10m}}
    expect:
      - {at: 1h, job: 1, rule: gl-ga-gr, mail: owner}
      - {at: 1h, job: 2, rule: others, mail: owner}
      - {at: 2h, job: 1, cancel: true}
      - {at: 2h, job: 2, cancel: true}
