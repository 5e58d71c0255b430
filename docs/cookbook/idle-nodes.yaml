jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  idle-node:
    when:
      - elapsed >= 61m
      - mean(cpu.util) < 0.5% over job on any node  # ours: what counts as zero
