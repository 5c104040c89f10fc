"""Tables that grow across runs."""
