"""What each input record becomes, and which topic it goes to."""
