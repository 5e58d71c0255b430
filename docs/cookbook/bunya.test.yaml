config: bunya.yaml
tests:
  - name: idle after twenty hours, with and without three hours left
    jobs:
      - &job {gpus: 1, time_limit: 2d, use: {gpu.util: "90% for 20h, 0% for 4h10m"}}
      - {<<: *job, time_limit: 25h}
    expect:
      - {at: 23h, job: 1, mail: owner}
      - {at: 24h, job: 1, cancel: true}
