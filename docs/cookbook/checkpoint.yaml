jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}
allow_cancel: true

rules:
  checkpoint-and-cancel:
    when: max(gpu.util) < 1% over 1h on all gpus
    match: {interactive: false}
    steps:
      - {mail: owner, notify: job}
      - after: 45m
        run:
          - sh
          - -c
          - case $1 in *+*) ;; *) scancel --signal=USR1 --batch --user="$2" "$1" ;; esac
          - checkpoint
          - "{job}"
          - "{user}"
      - {after: 15m, cancel: true}
