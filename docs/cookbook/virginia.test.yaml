config: virginia.yaml
tests:
  - name: zero for the first three hours
    jobs: &job {partition: gpu, gpus: 1, time_limit: 1d, use: {gpu.util: 0% for 3h10m}}
    expect:
      - {at: 2h, mail: owner}
      - {at: 2h30m, mail: owner}
      - {at: 3h, cancel: true}
  - name: zero for five hours after use
    jobs: {<<: *job, use: {gpu.util: "70% for 30m, 0% for 5h10m"}}
    expect:
      - {at: 4h30m, rule: stopped, mail: owner}
      - {at: 5h, rule: stopped, mail: owner}
      - {at: 5h30m, rule: stopped, cancel: true}
  - name: paid, short and listed are exempt
    jobs:
      - {<<: *job, account: paid-physics}
      - {<<: *job, time_limit: 2h59m, runs_for: 2h59m}
      - {<<: *job, user: ada}
    expect: []
