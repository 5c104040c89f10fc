"""Results laid out for people. These import Rich, so a command imports them only to print."""
