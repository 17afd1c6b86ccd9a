"""Kiwi, from the `kiwi` extra: an analyser that starts sooner than Kkma and needs no JVM."""

import functools
import os
import threading
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any


def fingerprint() -> str:
    return f"kiwi {version('kiwipiepy')} {version('kiwipiepy_model')}"


def tag(texts: Sequence[str]) -> list[list[list[str]]]:
    lock, kiwi = _instance(os.getpid())
    with lock:
        found = list(kiwi.tokenize(texts, compatible_jamo=True))
    return [_words(text, tokens) for text, tokens in zip(texts, found, strict=True)]


@functools.cache
def _instance(process: int) -> tuple[threading.Lock, Any]:
    """One per process, since a fork inherits Kiwi without its threads."""
    from kiwipiepy import Kiwi

    # These two dictionaries, of names with spaces and of typos, are half of the time to start.
    return threading.Lock(), Kiwi(load_multi_dict=False, load_typo_dict=False)


def _words(text: str, tokens: Sequence[Any]) -> list[list[str]]:
    """Morphemes whose spans overlap, as those of a contraction do, make one word."""
    words: list[list[str]] = []
    covered = 0
    for token in tokens:
        if not words or covered <= token.start < token.end:
            words.append([""])
        words[-1][0] += text[covered : token.end]
        words[-1] += [token.form, token.tag]
        covered = max(covered, token.end)
    return words
