"""Template definitions: reading, comparing and merging them."""
