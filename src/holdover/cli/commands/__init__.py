"""A file for each word that follows `holdover`."""
