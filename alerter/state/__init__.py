"""The state database. All SQL is in this package."""
