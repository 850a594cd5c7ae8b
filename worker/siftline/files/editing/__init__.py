"""Change a few rows of a user's own file, and leave the rest of it as it is."""
