"""History: recording a change, undoing it, and erasing what it held."""
