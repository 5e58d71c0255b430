config: looks-busy.yaml
tests:
  - name: busy by one measure only  # two minutes late, which is this source's lag
    jobs:
      - {gpus: 1, runs_for: 40m, use: {gpu.util: 99%, gpu.sm_active: 2%, gpu.tensor_active: 0%}}
      - {gpus: 1, runs_for: 40m, use: {gpu.util: 99%, gpu.sm_active: 80%, gpu.tensor_active: 0%}}
      - {gpus: 1, runs_for: 40m, use: {gpu.util: 99%, gpu.sm_active: 80%, gpu.tensor_active: 45%}}
    expect:
      - {at: 32m, job: 1, rule: few-multiprocessors}
      - {at: 32m, job: 2, rule: no-tensor-cores}
