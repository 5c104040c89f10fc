"""Access over HTTP: tokens, rights and remote nodes."""
