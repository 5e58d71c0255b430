"""A simulated cluster: one more source of jobs, and one more of metrics."""
