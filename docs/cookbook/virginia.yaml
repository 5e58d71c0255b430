jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

defaults:
  except:  # ours: the names
    - {account: "paid-*"}
    - {user: ada, reason: ticket 4411}
rules:
  never-used:
    match: {partition: gpu}
    when:
      - time_limit >= 3h
      - elapsed >= 2h
      - max(gpu.util) == 0% over job on all gpus  # ours: all, not any
    steps: &ladder
      - {mail: owner}
      - {after: 30m, mail: owner}  # ours: when the second warning comes
      - {after: 30m, cancel: true}
  stopped:
    match: {partition: gpu}
    when: max(gpu.util) == 0% over 4h on all gpus
    unless: never-used
    steps: *ladder
