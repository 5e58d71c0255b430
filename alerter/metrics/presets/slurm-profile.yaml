# Slurm's own acct_gather_profile/influxdb plugin. Set `interval` to JobAcctGatherFrequency.
# Its GPU fields are left out: they carry no GPU index, and hold garbage without GPU accounting.
source: influx
interval: 30s
lag: 40 intervals  # each step sends on its own, when about 33 samples have filled its buffer
polls_processes: true  # with jobacct_gather/linux
series:
  cpu.cores:
    - measurement: CPUUtilization
      field: value
      unit: "% of a core"
      <<: &tasks
        job_tag: job
        parts: [step, task]
        # Under --profile=none the extern step still reports its zeros. 26.05 prints -4 unsigned.
        not_alone: {step: ["-4", "4294967292", extern]}
    # 26.05 with ProfileInfluxDBFlags=grouped_fields
    - {measurement: task, field: CPUUtilization, unit: "% of a core", <<: *tasks}
  mem.used:
    - {measurement: RSS, field: value, unit: KiB, misses_shared_memory: true, <<: *tasks}
    - {measurement: task, field: RSS, unit: KiB, misses_shared_memory: true, <<: *tasks}
