"""Two models on the same texts: which labels move, who is right, and whether that is more than chance."""
