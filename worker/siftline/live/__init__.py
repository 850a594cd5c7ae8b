"""What changes while a worker runs: corrections, reloaded files, and the events sent for review."""
