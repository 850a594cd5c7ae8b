"""Text before it is labelled: how it is normalised, its letters, and the names of labels."""

from siftline.model.text.normalising import text_key

__all__ = ["text_key"]
