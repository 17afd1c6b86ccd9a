"""Predictions for a person at a terminal."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

import regex

if TYPE_CHECKING:
    from hsk_hf.inference import Phrase, Prediction

# A prediction, and the other cells of its row in the input.
Row = tuple["Prediction", dict[str, Any]]

SHOWN_PHRASES = 3
_BOLD, _DIM, _PLAIN = "\x1b[1m", "\x1b[2m", "\x1b[0m"
_UNPRINTABLE = regex.compile(r"[\s\p{Cc}\p{Bidi_Control}]+")
_LONE_BAR = regex.compile(r"(?<!\S)\\*\|(?!\S)")


def printable(text: str) -> str:
    """One line, without the control characters that would steer a terminal."""
    return _UNPRINTABLE.sub(" ", text)


def barred(phrases: Iterable["Phrase"]) -> str:
    """Phrases with ` | ` between them. A bar that the text itself holds gets a backslash."""
    return " | ".join(_LONE_BAR.sub(r"\\\g<0>", printable(phrase["text"])) for phrase in phrases)


def deciding(prediction: "Prediction") -> list["Phrase"]:
    """The phrases that spoke most for the label, strongest first."""
    ranked = sorted(prediction["phrases"], key=lambda phrase: -phrase["importance"])
    return [phrase for phrase in ranked[:SHOWN_PHRASES] if phrase["importance"] > 0]


def write_text(rows: Iterable[Row], stream: TextIO) -> None:
    styled = stream.isatty() and not os.environ.get("NO_COLOR")
    bold, dim, plain = (_BOLD, _DIM, _PLAIN) if styled else ("", "", "")
    for prediction, _ in rows:
        label = f"{bold}{printable(prediction['label'])}{plain} ({prediction['score']:.2f})"
        reasons = [f"{printable(p['text'])} {p['importance']:+.2f}" for p in deciding(prediction)]
        stream.write(f"{label}  {barred(prediction['phrases'])}\n")
        if reasons:
            stream.write(f"{dim}    decided by: {'; '.join(reasons)}{plain}\n")
