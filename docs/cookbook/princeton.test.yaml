config: princeton.yaml
tests:
  - name: one of two GPUs is never used
    jobs: {gpus: 2, runs_for: 3h, use: {gpu.util: [90%, 0%]}}
    expect:
      - {at: 1h, rule: never-used, mail: owner}
      - {at: 1h45m, rule: never-used, mail: owner}
      - {at: 2h, rule: never-used, cancel: true}
  - name: a slow starter is warned and then left alone
    jobs: {gpus: 1, use: {gpu.util: "0% for 80m, 90% for 2h"}}
    expect: {at: 1h, mail: owner}
  - name: a GPU stops after an hour of work
    jobs: {gpus: 1, use: {gpu.util: "90% for 1h, 0% for 6h"}}
    expect:
      - {at: 5h, rule: stopped, mail: owner}
      - {at: 6h, rule: stopped, cancel: true}
