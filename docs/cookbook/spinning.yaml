jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  spinning:
    when:
      - min(gpu.util) > 95% over 30m on all gpus
      - max(gpu.power) < 150W over 30m on all gpus  # ours: for cards that draw 400 W or more at work
