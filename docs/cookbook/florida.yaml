jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  any-idle:
    when: max(gpu.util) == 0% over 30m on any gpu  # ours: a warning half an hour before
    except: {gpu_model: l4}
    steps:
      - {mail: owner}
      - {after: 30m, cancel: true}
