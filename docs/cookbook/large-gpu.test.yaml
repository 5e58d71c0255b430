config: large-gpu.yaml
tests:
  - name: light work in little memory
    jobs:
      - &job {gpus: 1, gpu_model: h100, runs_for: 70m, use: &use {gpu.util: 8%, gpu.mem: 4GB, mem.used: 6GB}}
      - {<<: *job, use: {<<: *use, gpu.mem: 60GB}}
      - {<<: *job, use: {<<: *use, gpu.util: 0%}}
      - {<<: *job, gpu_model: t4}
    expect: {at: 61m, job: 1}
