config: digest-excess-time.yaml
tests:
  - name: three jobs ask for three days, and take three hours
    jobs:
      - {user: ada, cpus: 128, time_limit: 3d, runs_for: 3h}
      - {user: ada, cpus: 128, time_limit: 3d, runs_for: 3h}
      - {user: ada, cpus: 128, time_limit: 3d, runs_for: 3h}
      - {user: ben, cpus: 512, time_limit: 3d, runs_for: 3h}
    expect: {at: 9h, digest: excess-time, user: ada}
