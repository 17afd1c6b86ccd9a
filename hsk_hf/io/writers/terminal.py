"""Answers for a person at a terminal."""

import os
from collections.abc import Iterable
from typing import TextIO

import regex

from hsk_hf.text.display import printable
from hsk_hf.text.document import Document, Span
from hsk_hf.text.markup import plain_text

SHOWN_PHRASES = 3
_BOLD, _DIM, _PLAIN = "\x1b[1m", "\x1b[2m", "\x1b[0m"
_LONE_BAR = regex.compile(r"(?<!\S)\\*\|(?!\S)")
_BETWEEN_WORDS = regex.compile(r"\p{Cc}")


def one_line(text: str) -> str:
    """Return a text on one line. A control character parts eojeols, and so becomes a space."""
    return printable(_BETWEEN_WORDS.sub(" ", text))


def words_of(text: str) -> str:
    """Return a text as a person should see it: on one line, and without its markup."""
    return one_line(plain_text(text))


def barred(phrases: Iterable[Span]) -> str:
    """Join phrases with ` | `. A bar that the text itself holds gets a backslash."""
    return " | ".join(_LONE_BAR.sub(r"\\\g<0>", words_of(phrase.text)) for phrase in phrases)


def deciding(document: Document) -> list[Span]:
    """Return the phrases that did most for the label or the value, strongest first."""

    def strength(phrase: Span) -> float:
        importance = phrase.importance or 0.0
        return importance if document.value is None else abs(importance)

    ranked = sorted(document.phrases, key=strength, reverse=True)
    return [phrase for phrase in ranked[:SHOWN_PHRASES] if strength(phrase) > 0]


def answer_text(document: Document) -> str:
    """Return the value, or the labels with their probabilities."""
    if document.value is not None:
        return f"{document.value:.4g}" if abs(document.value) < 1000 else f"{document.value:.0f}"
    names = filter(None, [document.label]) if document.labels is None else document.labels
    return ", ".join(f"{printable(x)} ({document.scores[x]:.2f})" for x in names) or "(none)"


def evidence_text(document: Document) -> str:
    """Return the evidence on one line, by label if there are several."""
    by_label: dict[str | None, list[str]] = {}
    for span in document.evidence:
        by_label.setdefault(span.label, []).append(words_of(span.text))
    return "; ".join(
        ("" if label is None else f"{printable(label)}: ") + " … ".join(texts)
        for label, texts in by_label.items()
    )


def styles(stream: TextIO) -> tuple[str, str, str]:
    """Return the codes that turn on bold, dim and plain text."""
    is_styled = stream.isatty() and not os.environ.get("NO_COLOR")
    return (_BOLD, _DIM, _PLAIN) if is_styled else ("", "", "")


def write_text(documents: Iterable[Document], stream: TextIO) -> None:
    """Write a line with each text's answer and phrases, and one with its reasons."""
    bold, dim, plain = styles(stream)
    for document in documents:
        text = barred(document.phrases) if document.is_explained else words_of(document.text)
        stream.write(f"{bold}{answer_text(document)}{plain}  {text}\n")
        reasons = [f"{words_of(span.text)} {span.importance:+.2f}" for span in deciding(document)]
        notes = [
            *([f"decided by: {'; '.join(reasons)}"] if reasons else []),
            *([f"evidence: {evidence_text(document)}"] if document.evidence else []),
            *(["unsure"] if document.unsure else []),
        ]
        if notes:
            stream.write(f"{dim}    {'  ·  '.join(notes)}{plain}\n")


def write_parses(documents: Iterable[Document], stream: TextIO) -> None:
    """Write a sentence per line, which `hsk train-phrases` reads once the bars are corrected."""
    for document in documents:
        for sentence in document.sentences or ():
            stream.write(f"{barred(sentence.phrases)}\n")
