jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  batch:
    except: &sessions {name: ["interactive*", "sys/dashboard*"]}
    when:
      - elapsed >= 1h
      - &idle max(gpu.util) == 0% over job on 20.1% of gpus
  large-session:
    match: *sessions
    when:
      - gpus > 1 or time_limit > 8h  # ours
      - elapsed >= 1h
      - *idle
