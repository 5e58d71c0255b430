# gmond's standard modules, and its optional NVIDIA module. A * stands for the card's number.
# It knows no jobs, so its CPU and memory figures speak only of those alone on their nodes.
source: ganglia
interval: 1m
lag: 0s
gpu_tag: index
series:
  # All but idle, so a job that waits for its disks is not called idle.
  cpu.cores: {field: cpu_idle, scale: -1, offset: 100, unit: "% of node",
              cpus_from: {field: cpu_num}}
  # This is mem_total less mem_free, mem_buffers and mem_cached.
  mem.used: {field: mem_used, unit: KiB, misses_shared_memory: true}
  gpu.util: {field: gpu*_util, unit: "%"}
  gpu.mem: {field: gpu*_fb_memory, unit: MiB}
  gpu.mem_util: {field: gpu*_fb_memory, per: gpu*_mem_total, unit: ratio}
  gpu.power: {field: gpu*_power_usage, unit: W}
