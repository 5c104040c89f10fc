"""Datasets: loading, reading and changing them, and looking after their files."""
