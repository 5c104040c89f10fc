"""What each kind of node runs."""
