"""The job sources that reach Slurm over HTTP, and the tokens and replies that they share."""
