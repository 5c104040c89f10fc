"""Many processes change one store in every way, while they are killed at random."""
