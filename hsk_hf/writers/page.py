"""Self-contained HTML pages: phrases shaded by importance, and trees with their arcs."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from hsk_hf.document import Document, ParsedSentence
from hsk_hf.text.display import printable
from hsk_hf.writers.terminal import answer_text

# In a text whose phrases all matter little, none should look decisive.
MIN_FULL_SHADE = 1.0


def render(template: str, stream: TextIO, **values: Any) -> None:
    """Every value goes in as text, with its control characters spelled out."""
    from jinja2 import Environment, PackageLoader  # Most runs write no page.

    def shown(value: Any) -> Any:
        return printable(value, one_line=False) if type(value) is str else value

    environment = Environment(
        loader=PackageLoader("hsk_hf.writers"), autoescape=True, finalize=shown
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    stream.writelines(environment.get_template(template).generate(**values))


def write_phrase_page(documents: Iterable[Document], stream: TextIO) -> None:
    render("page.html.jinja", stream, texts=map(_shaded, documents))


def write_tree_page(documents: Iterable[Document], stream: TextIO) -> None:
    sentences = (one for document in documents for one in document.sentences or ())
    render("trees.html.jinja", stream, sentences=map(_drawn, sentences))


def _shaded(document: Document) -> dict[str, Any]:
    weights = [phrase.importance or 0.0 for phrase in document.phrases]
    full = max([MIN_FULL_SHADE, *map(abs, weights)])
    marked = {at for span in document.evidence for at in range(span.start, span.end)}

    def parts(start: int, end: int) -> Iterator[tuple[str, bool]]:
        for is_marked, places in itertools.groupby(range(start, end), marked.__contains__):
            yield "".join(document.text[at] for at in places), is_marked

    phrases = [
        {"importance": weight, "shade": abs(weight) / full, "parts": parts(one.start, one.end)}
        for one, weight in zip(document.phrases, weights, strict=True)
    ]
    if document.value is None:
        names = [document.label or ""] if document.labels is None else document.labels
        answer = [(name, f"{document.scores[name]:.2f}") for name in names]
    else:
        answer = [(answer_text(document), "")]
    cells = document.other_cells
    return {
        "label": document.label,
        "answer": answer,
        "unsure": document.unsure,
        "phrases": phrases,
        "cells": cells,
    }


def _drawn(sentence: ParsedSentence) -> dict[str, Any]:
    """Each arc lies one level above the highest that it spans."""
    words, heights, arcs = sentence.words, [0] * len(sentence.words), []
    linked = [(at, word.head - 1) for at, word in enumerate(words) if word.head]
    for at, head in sorted(linked, key=lambda pair: abs(pair[0] - pair[1])):
        left, right = sorted((at, head))
        level = max(heights[left:right]) + 1
        heights[left:right] = [level] * (right - left)
        side = "left" if at < head else "right"
        arcs.append({"left": left, "right": right, "level": level, "side": side, "word": words[at]})
    firsts = {word.start: at for at, word in enumerate(words)}
    lasts = {word.end: at for at, word in enumerate(words)}
    phrases = [(firsts[one.start], lasts[one.end], one) for one in sentence.phrases]
    return {"words": words, "arcs": arcs, "phrases": phrases}


def write_page(*a: Any) -> None: ...
