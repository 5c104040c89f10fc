"""Errors, values and their limits, addresses and records: what every other layer shares."""
