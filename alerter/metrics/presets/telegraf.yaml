# Telegraf's cgroup, cpu, system, mem, nvidia_smi and amd_rocm_smi inputs.
# Of a list, the first with data counts.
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
        # Slurm 26.05 names the folder by SLUID. Anchored: a step's use is in its job's already.
        job_pattern: /(?:job_([0-9]+)|(s[0-9A-Z]{13}))/?$
        where: {path: "//(job_[0-9]+|s[0-9A-Z]{13})/?$/"}
    - {field: cpuacct.usage, unit: ns, counter: true, <<: *cgroup}  # cgroup v1
    # All but idle, so a job that waits for its disks is not called idle.
    - measurement: cpu
      field: usage_idle
      scale: -1
      offset: 100
      unit: "% of node"
      where: {cpu: cpu-total}
      cpus_from:
        - {measurement: system, field: n_cpus}
        - {measurement: cpu, field: usage_idle, count: cpu, where: {cpu: "/^cpu[0-9]+$/"}}
  mem.used:
    # Shared memory counts against the job's limit, and cannot be dropped as a cache can.
    - {field: [memory.stat.anon, memory.stat.shmem], unit: bytes, <<: *cgroup}
    - {field: [memory.stat.total_rss, memory.stat.total_shmem], unit: bytes, <<: *cgroup}
    - {field: memory.stat.anon, unit: bytes, misses_shared_memory: true, <<: *cgroup}
    - {field: memory.stat.total_rss, unit: bytes, misses_shared_memory: true, <<: *cgroup}
    # These two include the page cache, so they read high.
    - {field: memory.current, unit: bytes, <<: *cgroup}
    - {field: memory.usage_in_bytes, unit: bytes, <<: *cgroup}
    - {measurement: mem, field: used, unit: bytes, misses_shared_memory: true}
  gpu.util:
    - {measurement: nvidia_smi, field: utilization_gpu, unit: "%"}
    # AMD's `gpu_id` is the model's, and `name` is card0, card1 and so on.
    - {field: utilization_gpu, unit: "%", <<: &amd {measurement: amd_rocm_smi, gpu_tag: name}}
  gpu.mem:
    - {measurement: nvidia_smi, field: memory_used, unit: MiB}
    - {field: memory_used, unit: bytes, <<: *amd}
  gpu.mem_util:
    - {measurement: nvidia_smi, field: memory_used, per: memory_total, unit: ratio}
    - {field: memory_used, per: memory_total, unit: ratio, <<: *amd}
  gpu.power:
    - {measurement: nvidia_smi, field: power_draw, unit: W}
    - {field: power_draw, unit: W, <<: *amd}
