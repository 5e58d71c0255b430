jobs: {source: slurm}
metrics: {source: demo, preset: demo, lag: 0s}
mail: {folder: mail, domain: example.edu, at_most_every: 0s}

rules:
  cores-per-gpu:
    when: [elapsed >= 61m, cpus_per_gpu > 18]
  memory-per-gpu:
    when: [elapsed >= 61m, mem_per_gpu > 250GB, max(mem.util) < 80% over job]
