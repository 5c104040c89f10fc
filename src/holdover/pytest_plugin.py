"""A pytest fixture that gives a handler a real context on a temporary store."""
