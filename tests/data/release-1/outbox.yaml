# The relay puts off almost every mail, so one of each kind is waiting.
cluster: outbox
timezone: UTC
every: 5m
jobs: {source: demo}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {admins: ops@example.edu, at_most_every: 0s, summary: "09:00"}
allow_cancel: true
watchdog: {unknown_for: 15m, down_for: 5m}
rules:
  idle:
    match: {partition: idle}
    when: max(gpu.util) < 1% over 30m
  copied:
    match: {partition: copied}
    when: max(gpu.util) < 1% over 30m
    steps: [{mail: [owner, admins]}]
  cancel:
    match: {partition: cancel}
    when: max(gpu.util) < 1% over 30m
    steps: [{mail: owner}, {after: 45m, cancel: true}]
  blind:
    match: {partition: blind}
    when: max(gpu.util) < 1% over 30m
digests:
  waste: {at: "09:00", over: 1d, match: {partition: batch}, when: cpu.util < 50%}
