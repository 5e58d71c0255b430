# Open ladders of many shapes, snoozes, history, and a digest that has been sent.
cluster: ladders
timezone: UTC
every: 5m
jobs: {source: demo}
metrics:
  source: demo
  preset: demo
  lag: 0s
  series:
    gpu.sm: {measurement: gpu.util, field: value, unit: "%", job_tag: job}
mail: {admins: ops@example.edu, at_most_every: 0s}
allow_cancel: true
rules:
  cancel:
    match: {partition: cancel}
    when: max(gpu.util) < 1% over 30m
    snooze: 2h
    steps: [{mail: owner}, {after: 45m, mail: [owner, admins]}, {after: 75m, cancel: true}]
  facts:
    match: {partition: facts}
    when: [elapsed >= 30m, cpus_per_gpu > 4, mem >= 32GB]
    steps: &twice [{mail: owner}, {after: 2h, mail: owner}]
  either:
    match: {partition: either}
    when: max(gpu.util) < 1% over 30m or mean(cpu.util) <= 2.5% over 30m
    steps: *twice
  lines:
    match: {partition: lines}
    when:
      - gpus == 0
      - mean(cpu.util) < 20% over 30m
      - last(mem.used) < 2GB or min(cpu.cores) < 0.5 over 10m
    steps: *twice
  quantifiers:
    match: {partition: quantifiers}
    when:
      - max(gpu.util) < 1% over 30m on any gpu
      - mean(gpu.util) < 5% over 30m on 50% of gpus
      - mean(cpu.util) < 20% over 30m on all nodes
    steps: *twice
  whole-job:
    match: {partition: whole-job}
    when: [elapsed >= 30m, max(mem.util) < 10% over job]
    steps: *twice
  percentile:
    match: {partition: percentile}
    when: p95(gpu.util) < 10% over 30m
    steps: *twice
  step-when:
    match: {partition: step-when}
    when: mean(gpu.util) < 10% over 30m
    steps:
      - mail: owner
      - {after: 2h, mail: owner, when: [gpus >= 1, max(gpu.util) < 1% over 1h]}
  own-metric:
    match: {partition: own-metric}
    when: mean(gpu.sm) < 5% over 30m
    steps: *twice
  shadow:
    match: {partition: shadow}
    when: max(gpu.util) < 1% over 30m
    shadow: true
    steps: *twice
  reminder:
    match: {partition: reminder}
    when: max(gpu.util) < 1% over 30m
    repeat: [1h, 75m, never]
digests:
  waste:
    at: "09:00"
    over: 1d
    match: {partition: batch}
    when: cpu.util < 50%
    steps: [{mail: owner}, {times: 2, mail: [owner, admins]}]
