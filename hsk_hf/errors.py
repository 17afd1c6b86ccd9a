"""The errors that a user can act on. The command prints them as one line."""

from collections.abc import Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


class HSKError(Exception):
    """Base class of this package's errors."""


class InputError(HSKError, ValueError):
    """A text, file, model or setting cannot be used; the message names the cause."""


class AnalyzerError(HSKError, RuntimeError):
    """The morphological analyser could not be started or stopped answering."""


class WriteError(HSKError, OSError):
    """A file could not be written or uploaded, as on a full disk or without a network."""


def choose(setting: str, name: str, table: Mapping[str, Entry]) -> Entry:
    """Return the entry that a setting names, or raise an error that lists the choices."""
    if name not in table:
        raise InputError(f"{setting} is {name!r}, not one of {', '.join(table)}")
    return table[name]
