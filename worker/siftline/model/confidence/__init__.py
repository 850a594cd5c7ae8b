"""The gate, the vote and confidence, and how held-out references set them."""
