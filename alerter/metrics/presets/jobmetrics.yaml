# EDF's jobmetrics: collectd's slurmd and cuda plugins, through Graphite into InfluxDB.
source: influx
interval: 10s
lag: 1m
host_tag: node
series:
  cpu.cores:
    - measurement: cpu-user
      plus: [cpu-system, cpu-nice]
      unit: "% of a core"
      <<: &job {field: value, job_tag: job, job_pattern: "^job_([0-9]+)$"}
    - {measurement: cpu-user, plus: cpu-system, unit: "% of a core", <<: *job}
  mem.used:  # either is a constant 0 where the site has turned it off
    - {measurement: memory-pss, unit: bytes, min: 1, misses_shared_memory: true, <<: *job}
    - {measurement: memory-rss, unit: bytes, min: 1, misses_shared_memory: true, <<: *job}
  # With no gpu_tag, this is the sum over all the node's GPUs.
  gpu.util: {measurement: utilization_gpu, field: value, unit: "%", where: {plugin: cuda}}
