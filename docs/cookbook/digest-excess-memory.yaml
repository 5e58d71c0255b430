jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu}
every: 30m

digests:
  excess-memory:
    at: mon 09:00
    when: [idle_mem_gb_hours > 65000, mem.util <= 35%]
