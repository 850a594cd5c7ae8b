"""The linear model that is fitted to the references."""
