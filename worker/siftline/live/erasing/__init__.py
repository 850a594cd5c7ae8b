"""`siftline references erase`: finding a customer's words, and taking them out of the references topic."""
