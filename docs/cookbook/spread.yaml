jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  spread-cpus:
    match: {partition: cpu}
    when:
      - elapsed >= 2h
      - nodes >= 2
      - cpus_per_node <= 16
      - max(mem.used) < 76GB over job on all nodes  # ours: two would fit a node, with 20% spare
  spread-gpus:
    when:
      - elapsed >= 61m
      - nodes >= 2
      - gpus > 0
      - gpus_per_node <= 4  # ours: half a node, so that fewer nodes would do
