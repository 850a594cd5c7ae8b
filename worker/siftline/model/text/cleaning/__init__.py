"""Reduce a text to what its writer just said.

`screen` finds the texts that need it. `markup` turns HTML into a page of plain text, `thread` takes the
quoted messages off that, and `message` the greeting, signature and notices. `reduce` does these in turn, and
`tracing` does the same while it keeps offsets.
"""
