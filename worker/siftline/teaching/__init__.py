"""From label names and unlabelled text to references."""
