"""`multi_label` mode: any number of labels on a text, each decided by itself."""
