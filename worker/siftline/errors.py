"""The one tree of exceptions. A message names the cause and the cure, and is shown without a traceback."""


class SiftlineError(Exception):
    """Something failed while running."""

    exit_status = 1


class UsageError(SiftlineError, ValueError):
    """A wrong call or setting."""

    exit_status = 2


class InputError(UsageError):
    """A dictionary, a reference set, a table or a saved model that cannot be used."""
