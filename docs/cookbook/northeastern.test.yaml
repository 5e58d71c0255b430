config: northeastern.yaml
tests:
  - name: under-used for an hour
    jobs: {partition: gpu, gpus: 1, use: {gpu.util: 2% for 70m}}
    expect:
      - {at: 15m, mail: owner}
      - {at: 1h, cancel: true}
  - name: a job whose data stops is not cancelled
    jobs: {partition: gpu, gpus: 1, use: {gpu.util: "2% for 30m, no data for 2h"}}
    expect: {at: 15m, mail: owner}
