"""The size that gzip would give, counted without writing its output."""
