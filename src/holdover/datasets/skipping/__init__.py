"""Recognising input that a dataset has taken already."""
