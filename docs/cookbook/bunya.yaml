jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:
  idle-gpu:
    when:  # ours: a warning one hour before
      - elapsed >= 23h
      - time_left >= 3h
      - max(gpu.util) == 0% over 3h on all gpus  # ours: zero, and all GPUs
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true}
