# Prometheus's node_exporter. It knows no jobs, so it speaks only of those alone on their nodes.
source: prometheus
interval: 1m
lag: 2m
host_tag: instance
series:
  cpu.cores:
    field: node_cpu_seconds_total
    unit: s
    counter: true
    parts: [cpu, mode]
    # With iowait, so that a job that waits for its disks is not called idle.
    where: {mode: /^(user|nice|system|iowait)$/}
  mem.used: {field: [node_memory_AnonPages_bytes, node_memory_Shmem_bytes], unit: bytes}
