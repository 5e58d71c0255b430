"""Pure logic: nothing in this package reads a clock or does I/O.

The modules here are the values that all other code shares, such as a job, a policy and a verdict.
The folders hold the decisions that are made from them.
"""
