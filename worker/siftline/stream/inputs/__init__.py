"""What a worker keeps of its inputs: where they start and end, how far it has come, and bad runs."""
