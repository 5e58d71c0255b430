jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:
  never-used:
    match: &partitions {partition: [gpu, gpu_h200, priority_gpu, scavenge_gpu]}
    when:
      - elapsed >= 30m
      - max(gpu.util) == 0% over job on all gpus  # ours: all, not any
    steps:
      - {mail: owner}
      - {after: 30m, cancel: true}
  stopped:
    match: *partitions
    when: max(gpu.util) == 0% over 1h on all gpus
    unless: never-used
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true}
