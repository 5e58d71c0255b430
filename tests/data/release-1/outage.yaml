# An outage is over, but it is still in the rule's window and in the digest's period.
cluster: outage
timezone: UTC
every: 5m
jobs: {source: demo}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {admins: ops@example.edu, at_most_every: 0s}
breaker: {users: 3}
rules:
  idle:
    when: mean(gpu.util) < 30% over 2h
digests:
  waste: {at: "10:30", over: 1d, when: gpu.util < 40%}
