"""Measurements: the stores that hold them, and the cache that rules read."""
