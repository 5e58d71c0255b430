# Princeton's cgroup_exporter and nvidia_gpu_prometheus_exporter, as Jobstats sets them up.
source: prometheus
interval: 30s
lag: 1m
host_tag: instance
gpu_tag: [minor_number, GPU_I_ID, uuid]  # MIG slices share their card's minor number
series:
  cpu.cores:
    - field: cgroup_cpu_total_seconds
      unit: s
      counter: true
      # A step's use is in its job's already.
      <<: &job {job_tag: jobid, where: {jobid: /./, step: "", task: ""}}
    - field: cgroup_cpu_total_seconds
      unit: s
      counter: true
      <<: &path  # the exporter that Princeton's was forked from
        job_tag: cgroup
        job_pattern: /(?:job_([0-9]+)|(s[0-9A-Z]{13}))/?$
        where: {jobid: "", cgroup: /./}
  mem.used:
    - {field: [cgroup_memory_rss_bytes, cgroup_memory_shmem_bytes], unit: bytes, <<: *job}
    - {field: cgroup_memory_rss_bytes, unit: bytes, misses_shared_memory: true, <<: *job}
    - {field: cgroup_memory_rss_bytes, unit: bytes, misses_shared_memory: true, <<: *path}
  gpu.util:
    - field: nvidia_gpu_duty_cycle
      unit: "%"
      <<: &labelled {job_tag: jobid, where: {jobid: /./}}
    # All that a MIG slice has. It runs from 0 to 1, despite its name.
    - {field: nvidia_gpu_graphics_util_percent, unit: ratio, slices: true, <<: *labelled}
    - field: nvidia_gpu_duty_cycle
      unit: "%"
      <<: &old  # before v0.2.1 the job's id is the value of a metric of its own
        job_tag: nvidia_gpu_jobId
        job_from: {field: nvidia_gpu_jobId, match: {instance: instance, uuid: uuid}}
        where: {jobid: ""}
    - {field: nvidia_gpu_graphics_util_percent, unit: ratio, slices: true, <<: *old}
    # Where no prolog names the job, Slurm's index is taken for the minor number.
    - {field: nvidia_gpu_duty_cycle, unit: "%", <<: &unnamed {where: {jobid: ""}}}
  gpu.mem:
    - {slices: true, <<: [*labelled, &used {field: nvidia_gpu_memory_used_bytes, unit: bytes}]}
    - {slices: true, <<: [*old, *used]}
    - <<: [*unnamed, *used]
  gpu.mem_util:
    - slices: true
      <<:
        - *labelled
        - &full {field: nvidia_gpu_memory_used_bytes, per: nvidia_gpu_memory_total_bytes, unit: ratio}
    - {slices: true, <<: [*old, *full]}
    - <<: [*unnamed, *full]
  gpu.power:
    - <<: [*labelled, &power {field: nvidia_gpu_power_usage_milliwatts, unit: mW}]
    - <<: [*old, *power]
    - <<: [*unnamed, *power]
  gpu.sm_active:  # Hopper and newer
    - {slices: true, <<: [*labelled, &sm {field: nvidia_gpu_sm_util_percent, unit: ratio}]}
    - {slices: true, <<: [*old, *sm]}
    - <<: [*unnamed, *sm]
