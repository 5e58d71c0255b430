jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:  # ours: the mean, its window and the wait
  gh:
    match: {node: "gh*"}
    when: mean(gpu.util) < 75% over 1h
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true, when: mean(gpu.util) < 60% over 1h}
  gl-ga-gr:
    match: {node: ["gl*", "ga*", "gr*"]}
    when: mean(gpu.util) < 70% over 1h
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true, when: mean(gpu.util) < 50% over 1h}
  others:
    except: {node: ["gh*", "gl*", "ga*", "gr*"]}
    when: mean(gpu.util) < 50% over 1h
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true, when: mean(gpu.util) < 10% over 1h}
