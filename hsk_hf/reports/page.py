"""One self-contained HTML page: phrases in boxes, shaded by importance."""

from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from jinja2 import Environment, PackageLoader

from hsk_hf.reports.terminal import Row

# In a text whose phrases all matter little, none should look decisive.
MIN_FULL_SHADE = 1.0


def write_html(rows: Iterable[Row], stream: TextIO) -> None:
    environment = Environment(loader=PackageLoader("hsk_hf.reports"), autoescape=True)
    stream.writelines(environment.get_template("page.html.jinja").generate(texts=_shaded(rows)))


def _shaded(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    for prediction, cells in rows:
        phrases = prediction["phrases"]
        full = max([MIN_FULL_SHADE, *(abs(phrase["importance"]) for phrase in phrases)])
        shaded = [{**phrase, "shade": abs(phrase["importance"]) / full} for phrase in phrases]
        yield {**prediction, "phrases": shaded, "cells": cells}
