config: berzelius.yaml
tests:
  - name: idle power and no GPU count, working power does not
    jobs:
      - {gpus: 1, use: {gpu.power: 55W for 90m}}
      - {runs_for: 90m}
      - {gpus: 1, use: {gpu.power: 250W for 90m}}
    expect:
      - {at: 1h, job: 1, mail: owner}
      - {at: 1h, job: 2, mail: owner}
      - {at: 1h15m, job: 1, cancel: true}
      - {at: 1h15m, job: 2, cancel: true}
  - name: an interactive job has eight hours, and the rest are exempt
    jobs:
      - {interactive: true, <<: &idle {gpus: 1, use: {gpu.power: 55W for 8h10m}}}
      - {reservation: devel, <<: *idle}
      - {node: mig1, <<: *idle}
      - {account: listed-project, <<: *idle}
    expect: {at: 8h, job: 1, mail: owner}
