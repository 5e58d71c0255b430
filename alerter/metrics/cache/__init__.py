"""The rolling cache: it gives each sample to its job, and keeps the windows that rules read."""
