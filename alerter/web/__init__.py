"""The read-only site that the daemon serves."""
