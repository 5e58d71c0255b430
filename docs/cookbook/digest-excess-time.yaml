jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu}
every: 30m

digests:
  excess-time:
    at: mon 09:00
    when: [time.util < 20%, cpu_hours >= 1000, jobs >= 3]
    top: 10
