"""Komoran, from KoNLPy."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from hsk_hf.text.analyzers.jvm import JavaAnalyzer, konlpy_folder
from hsk_hf.text.analyzers.tagged import Tagged, group_by_span

JARS = ("komoran-3.0", "aho-corasick", "shineware-common-1.0", "shineware-ds-1.0")


def fingerprint() -> str:
    return f"komoran {version('konlpy')}"


def jars() -> list[Path]:
    return [konlpy_folder() / f"{name}.jar" for name in JARS]


_analyzer = JavaAnalyzer("hsk.KomoranWorker", jars)


def tag(texts: Sequence[str]) -> list[list[Tagged]]:
    return [
        group_by_span(text, [(form, tag, int(start), int(end)) for form, tag, start, end in found])
        for text, found in zip(texts, _analyzer.records(texts), strict=True)
    ]
