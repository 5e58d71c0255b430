# Telegraf's cgroup, cpu, mem and nvidia_smi inputs. Of a list, the first with data counts.
source: influx
interval: 1m
lag: 2m
gpu_tag: index
series:
  cpu.cores:
    - field: cpu.stat.usage_usec  # cgroup v2
      unit: us
      counter: true
      <<: &cgroup
        measurement: cgroup
        job_tag: path
        job_pattern: /job_([0-9]+)/?$  # anchored: a step's use is in its job's already
        where: {path: "//job_[0-9]+/?$/"}
    - {field: cpuacct.usage, unit: ns, counter: true, <<: *cgroup}  # cgroup v1
    # All but idle, so a job that waits for its disks is not called idle.
    - {measurement: cpu, field: usage_idle, scale: -1, offset: 100, unit: "% of node",
       where: {cpu: cpu-total}}
  mem.used:
    - {field: memory.stat.anon, unit: bytes, <<: *cgroup}
    - {field: memory.stat.total_rss, unit: bytes, <<: *cgroup}
    # These two include the page cache, so they read high.
    - {field: memory.current, unit: bytes, <<: *cgroup}
    - {field: memory.usage_in_bytes, unit: bytes, <<: *cgroup}
    - {measurement: mem, field: used, unit: bytes}
  gpu.util: {measurement: nvidia_smi, field: utilization_gpu, unit: "%"}
  gpu.mem: {measurement: nvidia_smi, field: memory_used, unit: MiB}
  gpu.mem_util: {measurement: nvidia_smi, field: memory_used, per: memory_total, unit: ratio}
  gpu.power: {measurement: nvidia_smi, field: power_draw, unit: W}
