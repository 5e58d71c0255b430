config: tolerance.yaml
tests:
  - name: a fifth of the GPUs may be idle, and no more
    jobs:
      - {gpus: 5, runs_for: 90m, use: {gpu.util: [0%, 90%, 90%, 90%, 90%]}}
      - {gpus: 4, runs_for: 90m, use: {gpu.util: [0%, 90%, 90%, 90%]}}
    expect: {at: 1h, job: 2, rule: batch}
  - name: only a small and short session is spared
    jobs:
      - &session {name: sys/dashboard/jupyter, gpus: 1, time_limit: 4h, use: {gpu.util: 0% for 90m}}
      - {<<: *session, gpus: 2}
      - {<<: *session, time_limit: 1d}
    expect:
      - {at: 1h, job: 2, rule: large-session}
      - {at: 1h, job: 3, rule: large-session}
