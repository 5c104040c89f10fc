"""History: recording a change, and undoing it."""
