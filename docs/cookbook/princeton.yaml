jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:
  never-used:
    when:
      - elapsed >= 1h
      - max(gpu.util) == 0% over job on any gpu
    steps:
      - {mail: owner}
      - {after: 45m, mail: owner}
      - {after: 15m, cancel: true}
  stopped:
    when: max(gpu.util) == 0% over 4h on any gpu
    unless: never-used
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true}
