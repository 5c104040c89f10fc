"""Database drivers and the migrations that they share."""
