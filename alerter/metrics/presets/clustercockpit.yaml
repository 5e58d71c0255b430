# ClusterCockpit's cc-metric-collector, writing to InfluxDB. It knows no jobs.
source: influx
interval: 1m
lag: 2m
host_tag: hostname
gpu_tag: type-id
series:
  # The node's figure is the sum over its CPUs, of all but idle.
  cpu.cores: {measurement: cpu_used, field: value, unit: "% of a core", where: {type: node}}
  mem.used: {measurement: mem_used, field: value, unit: KiB, where: {type: node}}
  gpu.util:
    - measurement: nv_util
      unit: "%"
      <<: &card {field: value, where: {type: accelerator}}
    - {measurement: rocm_gfx_util, unit: "%", <<: *card}
  gpu.mem: {measurement: nv_fb_mem_used, unit: MiB, <<: *card}
  gpu.power: {measurement: nv_power_usage, unit: W, <<: *card}
