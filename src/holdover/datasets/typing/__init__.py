"""Which type each column of an input has, and its values as that type."""
