"""Fetches jobs' whole runs anew for the review, past the cache."""
