"""Kiwi, from the `kiwi` extra: an analyser that starts sooner than Kkma and needs no JVM."""

import functools
import os
import threading
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from hsk_hf.text.analyzers.tagged import Tagged, group_by_span


def fingerprint() -> str:
    return f"kiwi {version('kiwipiepy')} {version('kiwipiepy_model')}"


def tag(texts: Sequence[str]) -> list[list[Tagged]]:
    lock, kiwi = _instance(os.getpid())
    with lock:
        found = list(kiwi.tokenize(texts, compatible_jamo=True))
    return [
        group_by_span(text, [(token.form, token.tag, token.start, token.end) for token in tokens])
        for text, tokens in zip(texts, found, strict=True)
    ]


@functools.cache
def _instance(process: int) -> tuple[threading.Lock, Any]:
    """One per process, since a fork inherits Kiwi without its threads."""
    from kiwipiepy import Kiwi

    # These two dictionaries, of names with spaces and of typos, are half of the time to start.
    return threading.Lock(), Kiwi(load_multi_dict=False, load_typo_dict=False)
