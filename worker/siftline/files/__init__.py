"""Dictionaries, references, tables and saved models, on a disk or behind a URI."""
