jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, sponsors: digest-sponsors.txt}
every: 30m

digests:
  monthly:
    by: account
    at: 1st 09:00
    over: month
    when: gpu_hours >= 100
