"""Holdover remembers where a job stopped."""

__version__ = "0.1.0"
