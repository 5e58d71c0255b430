jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  all-idle:
    when: max(gpu.util) == 0% over 90m on all gpus  # ours: a warning half an hour before
    steps:
      - {mail: owner}
      - {after: 30m, cancel: true}
