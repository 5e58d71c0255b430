jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, admins: ops@example.edu}
every: 1h

digests:
  limit-repeat-offenders:
    at: mon 09:00
    when: [gpu.util <= 25%, idle_gpu_hours >= 200]
    steps:
      - {mail: owner}
      - times: 3
        mail: [owner, admins]
        run: [sacctmgr, -i, modify, user, where, "name={user}", set, MaxJobs=2]
    advice: After three such weeks in a row, you can run only two jobs at a time.
