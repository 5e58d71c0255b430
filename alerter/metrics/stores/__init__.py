"""The metric stores. Each answers a query with raw samples, and knows nothing of rules."""
