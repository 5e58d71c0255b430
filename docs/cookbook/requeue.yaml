jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  requeue-and-hold:
    when: max(gpu.util) < 1% over 1h on all gpus
    match: {interactive: false}
    steps:
      - {mail: owner}
      - {after: 1h, run: [scontrol, requeuehold, "{job}"], causes: never-started}
    advice: If the job is put on hold, correct it, and then start it with "scontrol release".
