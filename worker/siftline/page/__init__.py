"""The page of `siftline teach`: the teaching loop in a browser."""
