"""Users' text, made fit to show. Every message, terminal view, page and spreadsheet uses this."""

import regex

# What steers a terminal or a page's direction, or cannot be stored in XML or UTF-8.
_CONTROL = regex.compile(r"[[\p{Cc}\p{Bidi_Control}\p{Cs}\ufffe\uffff]--[\t\n\r]]", regex.V1)
_SPACE = regex.compile(r"\s+")


def printable(text: object, one_line: bool = True) -> str:
    r"""Spell control characters out, as in `\x1b`. In `one_line`, any white space is one space."""
    shown = _SPACE.sub(" ", str(text)) if one_line else str(text)
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], shown)
