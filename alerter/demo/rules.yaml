# A simulated cluster. Edit the rules, then try: alerter dry-run --since 2d
cluster: demo
every: 10m

jobs:
  source: demo
metrics:
  preset: demo
mail:
  folder: mail
  from: Research Computing <hpc@example.edu>
  domain: example.edu
  admins: ops@example.edu
  sponsors: sponsors.txt

prices:
  currency: EUR
  cpu_hour: 0.02
  gpu_hour: 2.50

defaults:
  snooze: 3d
  except:
    - {account: cryoem, reason: waits for the microscope}

rules:
  idle-gpu:
    when: max(gpu.util) < 1% over 1h on any gpu

  gpu-abandoned:
    shadow: true             # on trial: "alerter log" shows what it would have done
    when: max(gpu.util) < 1% over 1h on all gpus
    steps:
      - {mail: owner}
      - {after: 1h, cancel: true, when: waiting_gpus >= 1}

  spinning-gpus:
    when:
      - min(gpu.util) > 95% over 1h on all gpus
      - max(gpu.power) < 150W over 1h on all gpus

  idle-cpus:
    when:
      - cpus >= 8
      - mean(cpu.util) < 10% over 2h on any node
    unless: idle-gpu

digests:
  wasted-gpus:
    at: 09:00                # every day, and each user at most once in 7 days
    over: 7d
    when:
      - gpu_hours >= 50
      - gpu.util < 50%

  groups:                    # one mail to each account's sponsor
    by: account
    at: 09:00
    over: 7d
    when: gpu_hours >= 100
