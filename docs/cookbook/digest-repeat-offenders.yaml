jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, admins: ops@example.edu, sponsors: digest-sponsors.txt}
every: 30m

digests:
  wasted-gpus:
    at: mon 09:00
    over: 14d
    when: [gpu.util <= 50%, idle_gpu_hours >= 672]
    steps:
      - {mail: owner}
      - {mail: [owner, sponsor]}
      - {times: 4, mail: [owner, sponsor, admins]}
