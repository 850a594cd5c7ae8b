"""What an analyst asks of a model: how good it is, which terms help, and what its files hold."""
