"""List the pairs of letters that suggest a typo, in hsk_hf/text/analyzers/typo-pairs.txt.

A pair is listed if it is rare in edited text, and one typo away from a pair that is common there
or in reviews. Kiwi looks for corrections only in the texts that have such a pair.
"""

import argparse
import lzma
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hsk_hf.text.analyzers import TYPO_PAIRS, TYPOS

EDITED, INFORMAL = ("kowiki-0", "kowiki-1"), ("nsmc", "petitions", "klue-sentences")
CHARACTERS = 4_000_000  # Of each file.
# In pairs per million.
RARE, COMMON = 5.0, 2.0
MIN_RATIO = 3  # Of the right pair's rate to that of the typo in edited text.
MAX_INFORMAL = 50.0  # A commoner pair is right in speech, though Wikipedia lacks it.


def pair_rates(data: Path, names: tuple[str, ...]) -> dict[str, float]:
    """Return how often each pair of syllables, or a syllable and a space, occurs per million."""
    counts: Counter[str] = Counter()
    for name in names:
        with lzma.open(data / "text" / f"{name}.txt.xz", "rt", encoding="utf-8") as stream:
            text = re.sub("[^가-힣]+", " ", stream.read(CHARACTERS))
        counts.update(map(operator.add, text, text[1:]))
    total = counts.total()
    return {pair: 1e6 * count / total for pair, count in counts.items()}


def as_jamo(spelling: str) -> str:
    """Convert from Kiwi's notation, in which a backslash marks a final consonant, to NFD."""

    def final(match: re.Match[str]) -> str:
        return unicodedata.lookup(unicodedata.name(match[1]).replace("LETTER", "JONGSEONG"))

    return unicodedata.normalize("NFKD", re.sub(r"\\(.)", final, spelling))


RULES = [
    (re.compile(f"{as_jamo(right)}(?![\u11a8-\u11c2])" if right >= "가" else as_jamo(right)), typed)
    for rights, wrongs, _ in TYPOS
    for right in rights.split()
    for typed in map(as_jamo, wrongs.split())
]


def misspellings(pair: str) -> Iterator[str]:
    letters = unicodedata.normalize("NFD", pair)
    for right, typed in RULES:
        for match in right.finditer(letters):
            before, after = letters[: match.start()], letters[match.end() :]
            yield unicodedata.normalize("NFC", before + typed + after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with text/*.txt.xz")
    data = parser.parse_args().data
    edited, informal = pair_rates(data, EDITED), pair_rates(data, INFORMAL)
    pairs = {
        typo
        for rates in (edited, informal)
        for pair, rate in rates.items()
        if rate >= COMMON
        for typo in misspellings(pair)
        if typo != pair and edited.get(typo, 0) < min(RARE, rate / MIN_RATIO)
        if informal.get(typo, 0) < max(MAX_INFORMAL, rate)
    }
    text = "".join(sorted(pairs)).replace(" ", "_")
    lines = (text[at : at + 100] for at in range(0, len(text), 100))
    TYPO_PAIRS.write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main()
