# guilbaults/slurm-job-exporter. It has no series for a job without a process.
source: prometheus
interval: 1m
lag: 2m
host_tag: instance
gpu_tag: gpu  # a card's index, or a MIG slice's UUID
series:
  cpu.cores:
    {field: slurm_job_core_usage_total, unit: ns, counter: true, parts: core, job_tag: slurmjobid}
  mem.used:
    {field: slurm_job_memory_rss, unit: bytes, job_tag: slurmjobid, misses_shared_memory: true}
  gpu.util:  # in the exporter's DCGM mode, this is the activity of the multiprocessors
    field: slurm_job_utilization_gpu
    unit: "%"
    <<: &slice {job_tag: slurmjobid, slices: true}
  gpu.mem: {field: slurm_job_memory_usage_gpu, unit: bytes, <<: *slice}
  gpu.mem_util:
    {field: slurm_job_memory_usage_gpu, per: slurm_job_memory_total_gpu, unit: ratio, <<: *slice}
  # A slice repeats its whole card's power.
  gpu.power: {field: slurm_job_power_gpu, unit: mW, job_tag: slurmjobid}
