"""Slurm's pending jobs, and the nodes that each of them could run on."""
