"""The errors that a user can act on. The command prints them as one line."""


class HSKError(Exception):
    """Base class of this package's errors."""


class InputError(HSKError, ValueError):
    """A text, file, model or setting cannot be used; the message names the cause."""


class AnalyzerError(HSKError, RuntimeError):
    """The morphological analyser could not be started or stopped answering."""
