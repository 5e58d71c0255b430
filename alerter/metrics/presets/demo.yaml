# The simulated cluster of `alerter demo`.
source: demo
interval: 1m
lag: 2m
gpu_tag: gpu
series:
  cpu.cores: {measurement: cpu.cores, unit: cores, <<: &tagged {field: value, job_tag: job}}
  mem.used: {measurement: mem.used, unit: bytes, <<: *tagged}
  gpu.util: {measurement: gpu.util, unit: "%", <<: *tagged}
  gpu.mem: {measurement: gpu.mem, unit: bytes, <<: *tagged}
  gpu.power: {measurement: gpu.power, unit: W, <<: *tagged}
