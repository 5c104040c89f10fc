"""Running user code as the nodes of a task."""
