"""Turns what a job needs into an edit of its own options for sbatch."""
