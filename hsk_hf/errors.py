"""The errors that a user can act on. The command prints them as one line."""


class HSKError(Exception):
    """Base class of this package's errors."""


class InputError(HSKError, ValueError):
    """A text, file, model or setting cannot be used; the message names the cause."""


class AnalyzerError(HSKError, RuntimeError):
    """The morphological analyser could not be started or stopped answering."""


class WriteError(HSKError, OSError):
    """A file could not be written or uploaded, as on a full disk or without a network."""
