"""The list of running jobs."""
