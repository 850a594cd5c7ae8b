"""Which references are kept, and those that decide a text by themselves."""
