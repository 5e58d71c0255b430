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
    parts: cpu
    # All but idle, so a job that waits for its disks is not called idle.
    where: {mode: idle}
    scale: -1
    offset: 1
    min: -0.5  # a scrape that comes late sees more idle time than has passed
    max: 1  # more is a reboot
    absent: 0  # up to version 1.5, an offline CPU is listed with no idle time since the boot
  mem.used: {field: [node_memory_AnonPages_bytes, node_memory_Shmem_bytes], unit: bytes}
