"""The HTTP front end: the store calls of Requence's SDK, and the `/v1` views."""
