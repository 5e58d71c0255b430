# The CPU seconds in qstat -ext. Its memory figures are of virtual memory, so they are left out.
source: gridengine
interval: 1m  # not below load_report_time, or a busy job reads 0 between two reports
lag: 0s
polls_processes: true
series:
  cpu.cores: {field: cpu_usage, unit: s, counter: true, job_tag: job}
