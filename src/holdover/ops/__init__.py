"""The use cases, one a function. Only this layer opens transactions."""
