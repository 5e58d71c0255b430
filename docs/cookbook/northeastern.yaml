jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  under-used:
    match: {partition: "gpu*"}  # ours: the name
    when: mean(gpu.util) < 5% over 15m  # ours: the level
    steps:
      - {mail: owner}
      - {after: 45m, cancel: true}
