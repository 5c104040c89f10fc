"""What a run keeps in the store: its task, its stored messages and its report."""
