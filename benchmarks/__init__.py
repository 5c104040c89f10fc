"""Holdover beside its peers: `python -m benchmarks`."""
