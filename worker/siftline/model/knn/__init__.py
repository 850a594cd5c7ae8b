"""gzip-kNN: a text's nearest references, and how well they compress it."""
