"""The Python front end: `holdover.open` and `holdover.task`. It only delegates."""
