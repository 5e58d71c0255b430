jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:
  idle-gpus:
    when: max(gpu.util) == 0% over 15m on all gpus  # ours: a warning 15 minutes before
    snooze: 3h  # ours: the limit
    steps:
      - {mail: owner}
      - {after: 15m, cancel: true}
