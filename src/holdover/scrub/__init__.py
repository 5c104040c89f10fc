"""Finding secrets in text, and keeping them sealed."""
