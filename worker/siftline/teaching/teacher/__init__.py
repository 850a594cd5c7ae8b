"""The optional sentence encoder: loading one, running it, and keeping its vectors."""
