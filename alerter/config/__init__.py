"""Finds rules.yaml, reads it into models, and reports each mistake with its line and column.

Each section has a module with its models. The docstrings of a model and of its fields are written
for admins: docs/generate_keys.py makes the manual's page of keys from them.
"""
