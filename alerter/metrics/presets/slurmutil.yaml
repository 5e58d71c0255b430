# Flatiron's SlurmUtil. It has no GPU data, and no point for a job without a process.
source: influx
interval: 2m
lag: 5m  # it writes in batches, two minutes apart
polls_processes: true
host_tag: hostname
series:
  cpu.cores:
    measurement: cpu_jid_mon
    field: [cpu_user_util, cpu_system_util]
    unit: cores
    job_tag: jid
  mem.used:
    measurement: cpu_jid_mon
    field: mem_rss_K
    unit: KiB
    misses_shared_memory: true
    job_tag: jid
