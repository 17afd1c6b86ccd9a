"""Find the texts that are copies of each other, which no split may part."""

import zlib
from collections.abc import Iterable

from hsk_hf.text.words import split_words


def copy_groups(texts: Iterable[str]) -> list[int]:
    """A number per text, shared by its copies. Groups count from 0 in order of appearance."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(_letters(text), len(numbers)) for text in texts]


def rows_of_copies(texts: Iterable[str]) -> list[list[int]]:
    """The rows of each group of copies. A text without a copy is a group of one."""
    groups: dict[int, list[int]] = {}
    for row, number in enumerate(copy_groups(texts)):
        groups.setdefault(number, []).append(row)
    return list(groups.values())


def count_copies(texts: Iterable[str], originals: Iterable[str]) -> int:
    """How many of `texts` are copies of one of `originals`."""
    known = set(map(_letters, originals))
    return sum(_letters(text) in known for text in texts)


def checksums(texts: Iterable[str]) -> list[int]:
    """A number per text, shared by its copies in any file. It fits a signed 32-bit integer."""
    return [zlib.crc32(_letters(text).encode()) - 2**31 for text in texts]


def _letters(text: str) -> str:
    """The text as the model reads it, without spaces, which Korean writers place freely."""
    return "".join(word.text for word in split_words(text))
