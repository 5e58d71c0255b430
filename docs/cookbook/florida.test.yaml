config: florida.yaml
tests:
  - name: one idle GPU is enough, except on L4
    jobs:
      - &job {gpus: 2, gpu_model: b200, runs_for: 70m, use: {gpu.util: [95%, 0%]}}
      - {<<: *job, gpu_model: l4}
    expect:
      - {at: 30m, job: 1, mail: owner}
      - {at: 1h, job: 1, cancel: true}
