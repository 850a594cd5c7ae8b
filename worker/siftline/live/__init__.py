"""What changes while a worker runs: its model, as files are edited and corrections arrive."""
