"""What is remembered between cycles.

These records are stored as JSON. A field may be added, with a default, but never renamed or
removed.
"""
