"""Templates, branches, tasks and secrets, as tables. Handed a transaction; never commits."""
