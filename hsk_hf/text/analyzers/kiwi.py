"""Kiwi, which finds the morphemes that people read. It needs no JVM, and takes a user's terms."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hsk_hf.text.tags import Tagged, group_by_span

if TYPE_CHECKING:
    from kiwipiepy import Kiwi

# Another thread's texts get their turn after this many.
TURN_TEXTS = 256
NAMES = Path(__file__).with_name("northern-names.txt")


class Term(NamedTuple):
    """An entry of a user's dictionary. Kiwi prefers it by its score, in log-odds."""

    form: str
    tag: str = "NNP"
    score: float = 5.0


@dataclass(frozen=True)
class KiwiAnalyzer:
    """Kiwi. By default it analyses as it did for the models that were trained with it.

    Attributes:
        for_people: Whether to split compounds and to know Northern names, as a parse shows them.
        terms: The user's dictionary.
    """

    for_people: bool = False
    terms: tuple[Term, ...] = ()

    def fingerprint(self) -> str:
        return f"kiwi {version('kiwipiepy')} {version('kiwipiepy_model')}"

    def tag(self, texts: Sequence[str]) -> list[list[Tagged]]:
        with _loading:
            lock, kiwi = _loader(os.getpid())(self)
        tagged = []
        for first in range(0, len(texts), TURN_TEXTS):
            batch = texts[first : first + TURN_TEXTS]
            with lock:
                analyses = list(
                    kiwi.tokenize(batch, compatible_jamo=True, split_complex=self.for_people)
                )
            for text, tokens in zip(batch, analyses, strict=True):
                tagged.append(group_by_span(text, [(x.form, x.tag, *x.span) for x in tokens]))
        return tagged


_loading = threading.Lock()


@functools.cache
def _loader(process: int) -> Callable[[KiwiAnalyzer], tuple[threading.Lock, "Kiwi"]]:
    """Return this process's cache of Kiwis. A fork can neither use its parent's nor free them."""
    return functools.lru_cache(maxsize=2)(_load)


def _load(analyzer: KiwiAnalyzer) -> tuple[threading.Lock, "Kiwi"]:
    from kiwipiepy import Kiwi

    # These two dictionaries, of names with spaces and of typos, are half of the time to start.
    kiwi = Kiwi(load_multi_dict=False, load_typo_dict=False)
    names = NAMES.read_text("utf-8").partition("\n")[2].split() if analyzer.for_people else []
    for term in (*analyzer.terms, *(Term(name, score=0) for name in names)):
        kiwi.add_user_word(*term)
    return threading.Lock(), kiwi
