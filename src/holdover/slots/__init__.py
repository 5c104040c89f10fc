"""Boxes, their values and their history, as tables. Handed a transaction; never commits."""
