"""Events as bytes: finding their text, and writing the label into them."""
