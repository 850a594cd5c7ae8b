"""A text as numbers: its tokens, the vocabulary, and the references as a matrix."""
