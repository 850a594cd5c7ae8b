"""Tables that pass through `classify` in bulk: their cells stay in arrays, and only texts become objects."""
