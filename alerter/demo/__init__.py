"""The simulated cluster of `alerter demo`: its jobs, their use, and its rules."""
