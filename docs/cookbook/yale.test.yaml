config: yale.yaml
tests:
  - name: never used
    jobs: {partition: gpu, gpus: 1, use: {gpu.util: 0% for 3h}}
    expect:
      - {at: 30m, rule: never-used, mail: owner}
      - {at: 1h, rule: never-used, cancel: true}
  - name: idle after ten minutes of use
    jobs: {partition: gpu_h200, gpus: 1, use: {gpu.util: "80% for 10m, 0% for 3h"}}
    expect:
      - {at: 1h10m, rule: stopped, mail: owner}
      - {at: 2h10m, rule: stopped, cancel: true}
  - name: other partitions are left alone
    jobs: {partition: gpu_devel, gpus: 1, use: {gpu.util: 0% for 3h}}
    expect: []
