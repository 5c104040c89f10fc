"""The store as a whole: checking, copying, restoring and describing it."""
