"""`source: slurm`: squeue's text tells which jobs have changed, and its JSON gives their facts."""
