"""Moving messages from node to node, and keeping the delivery promise."""
