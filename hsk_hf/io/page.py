"""HTML pages that need no network. Each is its data as JSON, the kit, and a script of its own."""

import html
import io
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any, TextIO

from hsk_hf.io.table import is_blank
from hsk_hf.io.writers.json_lines import to_json
from hsk_hf.text.display import printable
from hsk_hf.text.document import Document, ParsedSentence
from hsk_hf.text.tags import standard_tag

KIT = ("words.js", "kit.js", "filters.js", "text.js")
# Each page's scripts after the kit's.
PAGES = {
    "answers": ("rows.js", "answers.js"),
    "report": ("rows.js", "charts.js", "phrases.js", "report.js"),
    "parse": ("glossary.js", "tree.js", "parse.js"),
    "search": ("glossary.js", "search.js"),
    "server": ("glossary.js", "tree.js", "server.js"),
    "label": ("label.js",),
}
SERVED = ("server", "label")  # These may call the server that they came from, and no other.
SHOWN_SCORES = 5


def write_page(
    page: str,
    stream: TextIO,
    rows: Iterable[Any],
    about: Callable[[], dict[str, Any]] = dict,
    title: str = "HS-K",
    language: str = "en",
) -> None:
    """`about` is called once the rows are written, since it may sum them up."""
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
    )
    policy += "; connect-src 'self'" * (page in SERVED)
    stream.write(
        f'<!doctype html>\n<html lang="{language}">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<link rel="icon" href="data:,">\n<title>{html.escape(printable(title))}</title>\n'
        f"<style>\n{_source('kit.css')}</style>\n</head>\n<body>\n"
        "<noscript>이 페이지에는 JavaScript가 필요합니다. This page needs JavaScript.</noscript>\n"
        '<script type="application/json" id="rows-data">['
    )
    stream.writelines(f"{',' * bool(at)}\n{_inert(row)}" for at, row in enumerate(rows))
    scripts = "\n".join(map(_source, (*KIT, *PAGES[page])))
    stream.write(
        f']</script>\n<script type="application/json" id="about-data">{_inert(about())}</script>\n'
        f'<script>\n"use strict";\n{scripts}</script>\n</body>\n</html>\n'
    )


def page_text(page: str, about: dict[str, Any], title: str, language: str) -> str:
    """A page without rows, for a server to send."""
    write_page(page, stream := io.StringIO(), (), lambda: about, title, language)
    return stream.getvalue()


def _source(name: str) -> str:
    return (files("hsk_hf.io") / "pages" / name).read_text("utf-8")


def _inert(value: Any) -> str:
    """JSON that cannot end its script element."""
    return to_json(value, compact=True).replace("<", "\\u003c")


def write_phrase_page(documents: Iterable[Document], stream: TextIO) -> None:
    labels: dict[str, Any] = {}

    def row(document: Document) -> dict[str, Any]:
        labels.update(document.scores)
        return answer_row(document)

    write_page("answers", stream, map(row, documents), lambda: {"labels": [*labels]})


def write_tree_page(documents: Iterable[Document], stream: TextIO) -> None:
    rows = (
        _sentence_row(document, sentence) | {"row": number}
        for number, document in enumerate(documents, start=1)
        for sentence in document.sentences or ()
    )
    write_page("parse", stream, rows)


def answer_row(document: Document, with_phrases: bool = True) -> dict[str, Any]:
    """What text.js shows of an answer. Keys without a value are left out, to keep a page small."""
    labels = [document.label] if document.labels is None else document.labels
    ranked = sorted(document.scores.items(), key=lambda pair: -pair[1])
    scores = ranked[: max(SHOWN_SCORES * with_phrases, 1)] + [x for x in ranked if x[0] in labels]
    phrases = document.phrases if with_phrases else ()
    found = {
        "scores": {name: round(score, 3) for name, score in scores},
        "value": None if document.value is None else float(f"{document.value:.8g}"),
        "unsure": document.unsure_reason or ("close" if document.unsure else None),
        "evidence": [[span.start, span.end] for span in document.evidence],
        "phrases": [[one.start, one.end, one.importance or 0] for one in phrases],
        "cells": _cells(document),
    }
    known = {name: value for name, value in found.items() if value or value == 0}
    is_answered = document.label and document.unsure_reason != "empty"
    return {"text": document.text, "labels": labels if is_answered else []} | known


def _cells(document: Document) -> dict[str, str]:
    return {
        str(name): to_json(cell)
        if isinstance(cell, list | dict)
        else ""
        if is_blank(cell)
        else str(cell)
        for name, cell in document.other_cells.items()
    }


def _sentence_row(document: Document, sentence: ParsedSentence) -> dict[str, Any]:
    """A sentence as `/parse` gives it, with less in each word."""
    words = [
        {"text": word.text, "start": word.start, "end": word.end, "head": word.head}
        | {"relation": word.relation}
        | {"morphemes": [{"form": x, "sejong": standard_tag(tag)} for x, tag in word.morphemes]}
        for word in sentence.words
    ]
    return {
        "text": document.text[sentence.start : sentence.end],
        "words": words,
        "phrases": [
            {"start": one.start, "end": one.end, "type": one.type}
            | {"confidence": round(one.confidence or 0, 3)}
            for one in sentence.phrases
        ],
        "constituents": [one.to_dict() for one in sentence.constituents],
        "cells": _cells(document),
    }
