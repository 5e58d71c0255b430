# The breaker holds, and the mail that says so is waiting.
cluster: hold
timezone: UTC
every: 5m
jobs: {source: demo}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {admins: ops@example.edu, at_most_every: 0s}
breaker: {users: 3}
rules:
  idle:
    when: max(gpu.util) < 1% over 20m
