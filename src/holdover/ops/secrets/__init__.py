"""Which secrets a template has used, and masking them."""
