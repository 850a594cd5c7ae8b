"""How compiled kernels are kept on disk, and when they are compiled again."""
