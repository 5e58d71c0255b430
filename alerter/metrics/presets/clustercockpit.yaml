# ClusterCockpit's cc-metric-collector, writing to InfluxDB. It knows no jobs.
source: influx
interval: 1m
lag: 2m
host_tag: hostname
gpu_tag: type-id
series:
  # The node's figure is the sum over its CPUs, of all but idle.
  cpu.cores: {measurement: cpu_used, field: value, unit: "% of a core", where: {type: node}}
  # No node uses under 32 MiB: such a figure is one that the router has turned into GB.
  mem.used: {measurement: mem_used, field: value, unit: KiB, min: 32768, where: {type: node},
             misses_shared_memory: true}
  gpu.util:
    - measurement: nv_util
      unit: "%"
      <<: &card {field: value, where: {type: accelerator}}
    - {measurement: rocm_gfx_util, unit: "%", <<: *card}
  gpu.mem: {measurement: nv_fb_mem_used, unit: MiB, <<: *card}
  gpu.power: {measurement: nv_power_usage, unit: W, <<: *card}
