"""What a model must pass before it replaces another: the floor on held-out rows, and the check for losses."""
