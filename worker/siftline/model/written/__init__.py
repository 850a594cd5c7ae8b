"""The analyst's written terms: finding them in a text, and what they count for."""
