"""What an operator sees of a worker: metrics, probes and the log."""
