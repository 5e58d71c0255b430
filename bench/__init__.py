"""Benchmarks on a simulated cluster. docs/performance.md has the method and the figures."""
