"""Tasks: their start, their lock, their writes and their end."""
