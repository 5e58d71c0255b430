jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true
every: 5m

rules:
  low-power:
    when: gpus == 0 or mean(gpu.power) < 100W over 30m  # ours: a plain mean, and its window
    except:
      - {first: 1h}
      - {interactive: true, first: 8h}
      - {reservation: [devel, safe]}
      - {node: "mig*"}  # ours: this name and the next
      - {account: listed-project}
    steps:
      - {mail: owner}
      - {after: 15m, cancel: true}  # ours: the warning and the wait
