"""Score every unlabelled text for every label, from names, terms and answers."""
