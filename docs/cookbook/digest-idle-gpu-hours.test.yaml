config: digest-idle-gpu-hours.yaml
tests:
  - name: seven of eight GPUs do nothing for 15 hours
    jobs: {user: ada, gpus: 8, runs_for: 15h, use: {gpu.util: [90%, 0%, 0%, 0%, 0%, 0%, 0%, 0%]}}
    expect: {at: 7d9h, digest: idle-gpu-hours, user: ada, mail: owner}
  - name: slow GPUs, and GPUs without data, are not idle
    jobs:
      - {user: ada, gpus: 8, runs_for: 15h, use: {gpu.util: 5%}}
      - {user: ben, gpus: 8, runs_for: 15h, use: {gpu.util: no data}}
    expect: []
