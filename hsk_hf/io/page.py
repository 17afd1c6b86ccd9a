"""HTML pages that need no network. Each is one file: its data as JSON, the kit, and its scripts."""

import html
import io
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TextIO

from hsk_hf.io.writers.tables import shown_cell, to_json
from hsk_hf.text.display import printable
from hsk_hf.text.document import Document
from hsk_hf.text.markup import PlainText, plain_text

KIT_FOLDER = Path(__file__).resolve().with_name("pages")
APPS_FOLDER = KIT_FOLDER.parents[1] / "apps"
KIT = ("words.js", "kit.js", "filters.js", "text.js")
PAGES = {"answers": ("rows.js", "answers.js")}  # The scripts of a page that is no module.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
SHOWN_SCORES = 5

_IMPORT = re.compile(r'^import (?:(?P<names>\{[^}]*\}) from )?"(?P<path>[^"]+)";$', re.MULTILINE)
_RENAMED = re.compile(r"([\w$]+)\s+as\s+([\w$]+)")
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) ([\w$]+))", re.MULTILINE)


def write_page(
    page: str | Path,
    stream: TextIO,
    rows: Iterable[object],
    about: Callable[[], Mapping[str, object]] = dict,
    title: str = "HS-K",
    language: str = "en",
    policy: str = POLICY,
) -> None:
    """Write a page, which is the path of a JavaScript module, or the stem of one in apps/.

    A style sheet beside a script, with the same stem, comes with it. `about` is called once the
    rows are written, since it may sum them up.
    """
    scripts: dict[Path, str] = {}
    modules = [page] if isinstance(page, Path) else [*APPS_FOLDER.glob(f"*/{page}.js")]
    for name in (*KIT, *(modules or PAGES[str(page)])):
        _bundle(KIT_FOLDER / name, scripts)
    sheets = [path.with_suffix(".css") for path in scripts]
    style = "".join(path.read_text("utf-8") for path in sheets if path.exists())
    stream.write(
        f'<!doctype html>\n<html lang="{language}">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<link rel="icon" href="data:,">\n<title>{html.escape(printable(title))}</title>\n'
        f"<style>\n{style}</style>\n</head>\n<body>\n"
        "<noscript>이 페이지에는 JavaScript가 필요합니다. This page needs JavaScript.</noscript>\n"
        '<script type="application/json" id="rows-data">['
    )
    stream.writelines(f"{',' * bool(at)}\n{_inert(row)}" for at, row in enumerate(rows))
    code = "\n".join(scripts.values())
    stream.write(
        f']</script>\n<script type="application/json" id="about-data">{_inert(about())}</script>\n'
        f'<script>\n"use strict";\nconst MODULES = [];\n{code}</script>\n</body>\n</html>\n'
    )


def page_text(page: str | Path, about: Mapping[str, object], title: str, language: str) -> str:
    """Return a page without rows, which may call the server that sends it and no other."""
    policy = f"{POLICY}; connect-src 'self'"
    write_page(page, stream := io.StringIO(), (), lambda: about, title, language, policy)
    return stream.getvalue()


def _bundle(path: Path, scripts: dict[Path, str]) -> None:
    """Add a script's code to `scripts`, after that of its imports.

    A browser loads modules only from addresses, which the policy forbids. So a module becomes a
    function that returns its exports. A script without imports or exports stays global.
    """

    def link(statement: re.Match[str]) -> str:
        _bundle(imported := (path.parent / statement["path"]).resolve(), scripts)
        names = statement["names"] or ""
        if not names or not scripts[imported].startswith("MODULES"):
            return "".join(f"const {new} = {old};" for old, new in _RENAMED.findall(names))
        names = _RENAMED.sub(r"\1: \2", names)
        return f"const {names} = MODULES[{list(scripts).index(imported)}];"

    if path not in scripts:
        code, imports = _IMPORT.subn(link, path.read_text("utf-8"))
        if (exports := _EXPORT.findall(code)) or imports:
            body = f"{_EXPORT.sub('', code)}return {{ {', '.join(exports)} }};"
            code = f"MODULES[{len(scripts)}] = (() => {{\n{body}\n}})();\n"
        scripts[path] = code


def _inert(value: object) -> str:
    """Return JSON that cannot end its script element."""
    return to_json(value, compact=True).replace("<", "\\u003c")


def write_phrase_page(documents: Iterable[Document], stream: TextIO) -> None:
    labels: dict[str, float] = {}

    def row(document: Document) -> dict[str, object]:
        labels.update(document.scores)
        return answer_row(document)

    write_page("answers", stream, map(row, documents), lambda: {"labels": [*labels]})


def answer_row(document: Document, with_phrases: bool = True) -> dict[str, object]:
    """Return what text.js shows of an answer, in plain text. Empty keys are left out."""
    plain = PlainText.of(document.text)
    labels = [document.label] if document.labels is None else document.labels
    ranked = sorted(document.scores.items(), key=lambda pair: -pair[1])
    scores = ranked[: max(SHOWN_SCORES * with_phrases, 1)] + [x for x in ranked if x[0] in labels]
    phrases = document.phrases if with_phrases else ()
    fields = {
        "scores": {name: round(score, 3) for name, score in scores},
        "value": None if document.value is None else float(f"{document.value:.8g}"),
        "unsure": document.unsure_reason or ("close" if document.unsure else None),
        "evidence": [plain.span(span.start, span.end) for span in document.evidence],
        "evidence_labels": [span.label for span in document.evidence if span.label],
        "phrases": [[*plain.span(span.start, span.end), span.importance or 0] for span in phrases],
        "cells": _cells(document),
    }
    known = {name: value for name, value in fields.items() if value or value == 0}
    is_answered = document.label and document.unsure_reason != "empty"
    return {"text": plain.text, "labels": labels if is_answered else [], **known}


def _cells(document: Document) -> dict[str, str]:
    return {str(name): plain_text(shown_cell(x)) for name, x in document.other_cells.items()}
