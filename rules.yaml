# A cautious start: it mails only about jobs that are plainly idle, and cancels nothing.
# Fill in your hosts and addresses, then: alerter check; alerter dry-run --since 7d
cluster: orion
state: alerter.db             # under systemd: /var/lib/alerter/alerter.db

jobs:
  source: slurm

metrics:
  - source: influx
    url: http://localhost:8086
    database: telegraf
    preset: telegraf          # the presets are listed in docs/reference/collectors.md
    interval: 1m              # not shorter than the collector's own interval

mail:
  host: localhost
  from: Research Computing <hpc@example.edu>
  domain: example.edu         # a job's owner is user@domain
  admins: ops@example.edu

defaults:
  repeat: 24h                 # at most one mail a day about the same job and rule
  snooze: 3d                  # the longest pause that an owner may set for a job that is idle on purpose
  except:
    - {interactive: true, first: 8h}

rules:
  idle-gpu:                   # a GPU that has done nothing at all for three hours
    when: max(gpu.util) < 1% over 3h on any gpu

  idle-cpus:                  # many cores, hardly used. Idle cores are normal in a GPU job.
    when:
      - gpus == 0
      - cpus >= 8
      - mean(cpu.util) < 5% over 4h
