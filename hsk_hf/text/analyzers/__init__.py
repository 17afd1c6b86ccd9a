"""The morphological analysers that a model can be trained with."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol

from hsk_hf.errors import InputError, choose
from hsk_hf.text.analyzers import hannanum, kiwi, kkma, komoran, mecab
from hsk_hf.text.analyzers.tagged import Tagged


class Analyzer(Protocol):
    def tag(self, texts: Sequence[str]) -> list[list[Tagged]]:
        """Analyse texts that hold no control character. A text that is refused gets no words."""

    def fingerprint(self) -> str:
        """Changes whenever the analyses may."""


KIWI = "kiwi"
ANALYZERS: dict[str, Analyzer] = {
    "kkma": kkma,
    "hannanum": hannanum,
    "komoran": komoran,
    "mecab": mecab,
    KIWI: kiwi.KiwiAnalyzer(),
}
# These work in another process, beside the model.
OUT_OF_PROCESS = (kkma, hannanum, komoran)
# The module that an optional analyser needs, and the requirement that brings it.
_EXTRAS = {"mecab": ("mecab", "python-mecab-ko>=1.3.7,<2")}


def find_analyzer(name: str) -> Analyzer:
    if name in _EXTRAS and find_spec(_EXTRAS[name][0]) is None:
        raise InputError(f"the analyser {name} is not installed: pip install '{_EXTRAS[name][1]}'")
    return choose("the analyser", name, ANALYZERS)
