"""The sentences that the base learns from."""

import functools
import random
from pathlib import Path

from hsk_hf.io.files import read_lines
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.words import split_words

MAX_LINES = 120_000  # Of each file.


def by_sentences(text: str) -> str:
    """The text in its normal form, with a line for each sentence."""
    words = split_words(text)
    gaps = ("\n" if closes else " " for closes in sentence_ends(words))
    return "".join(word.text + gap for word, gap in zip(words, gaps, strict=True))[:-1]


@functools.cache
def sentences_of(data: Path, name: str) -> list[str]:
    """The distinct sentences of text/NAME.txt.xz in their normal form, shuffled."""
    lines, shuffler = list(read_lines(data / "text" / f"{name}.txt.xz")), random.Random(0)
    chosen = shuffler.sample(lines, min(len(lines), MAX_LINES))
    found = {one: None for line in chosen for one in by_sentences(line).split("\n") if one}
    return shuffler.sample(list(found), len(found))
