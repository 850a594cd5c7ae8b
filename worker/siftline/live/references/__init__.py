"""The references topic: its records, a local copy of it, and edits to it."""
