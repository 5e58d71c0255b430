config: spinning.yaml
tests:
  - name: full use at low power, and not work or an idle card
    jobs:
      - {gpus: 2, runs_for: 2h, use: {gpu.util: 100%, gpu.power: "600W for 1h, 110W"}}
      - {gpus: 2, runs_for: 2h, use: {gpu.util: 100%, gpu.power: 600W}}
      - {gpus: 2, runs_for: 2h, use: {gpu.util: 0%, gpu.power: 70W}}
      - {gpus: 2, runs_for: 2h, use: {gpu.util: 100%, gpu.power: "600W for 1h, 110W for 10m, 600W"}}
    expect:
      - {at: 90m, job: 1, rule: spinning}
