jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:  # ours: the mail, as the policy names no ladder
  kempner:
    match: {partition: kempner}
    when: cpus_per_gpu > 16 or mem_per_gpu > 240GB
  h100:
    match: {partition: "*h100"}
    when: cpus_per_gpu > 24 or mem_per_gpu > 360GB
  h200:
    match: {partition: "*h200"}
    when: cpus_per_gpu > 16 or mem_per_gpu > 360GB
  rtx:
    match: {partition: "*rtx"}
    when: cpus_per_gpu > 16 or mem_per_gpu > 180GB
