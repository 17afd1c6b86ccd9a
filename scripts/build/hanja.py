"""Derive the table of Hanja sounds, hsk_hf/text/hanja.txt.

    apt-get install unicode-data libhangul-data
    python -m scripts.build.hanja DATA/text/kowiki-0.txt.xz DATA/text/petitions.txt.xz

Unihan says which characters Korean uses, and their sounds. libhangul's dictionary says which
sound a character has in a word. The texts say which of those words are in use.
"""

import argparse
import bz2
import itertools
import lzma
import math
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from hsk_hf.text.hanja import LONGEST_WORD, TABLE, initial_sound, read_run

MIN_COUNT = 5  # Of eojeols that begin with a word's sound.
IRREGULAR = ("六月", "十月")
CREDIT = """\
The sounds of Hanja, and of the words that those would misread. Made by scripts/build/hanja.py.

Characters: the Unihan database, (c) Unicode, Inc., under the Unicode licence,
https://www.unicode.org/license.txt

Words: the dictionary of libhangul, under the licence that follows.
"""


def unihan(folder: Path, part: str, field: str) -> dict[str, list[str]]:
    """Return the values of one of Unihan's fields, by character."""
    text = bz2.decompress((folder / f"Unihan_{part}.txt.bz2").read_bytes()).decode()
    rows = re.findall(rf"(?m)^U\+(\w+)\t{field}\t(.+)$", text)
    return {chr(int(point, 16)): values.split() for point, values in rows}


def character_sounds(folder: Path) -> dict[str, list[str]]:
    """Return each character's sounds, first the one that schools teach.

    Simplified forms are left out, since they mark a word as Chinese.
    """
    simplified = unihan(folder, "Variants", "kTraditionalVariant")
    return {
        letter: [entry[0] for entry in sorted(entries, key=lambda entry: "E" not in entry)]
        for letter, entries in unihan(folder, "Readings", "kHangul").items()
        if unicodedata.is_normalized("NFC", letter)
        and (letter not in simplified or re.search("[01E]", "".join(entries)))
    }


def prefix_counts(files: list[Path]) -> Counter[str]:
    """Count the eojeols that begin with each two to four syllables."""
    counts: Counter[str] = Counter()
    for file in files:
        text = lzma.decompress(file.read_bytes()).decode()
        for start, count in Counter(re.findall(r"(?<!\S)[가-힣]{2,4}", text)).items():
            for size in range(2, len(start) + 1):
                counts[start[:size]] += count
    return counts


def word_sounds(
    lines: list[str], characters: dict[str, list[str]], counts: Counter[str]
) -> dict[str, str]:
    """Return the commonest sound of each of the dictionary's words that is in use."""

    def is_korean(letter: str, syllable: str) -> bool:
        """The dictionary also has names by their Chinese sound, such as 선양 for 瀋陽."""
        return initial_sound(syllable) in map(initial_sound, characters.get(letter, ()))

    sounds = defaultdict(list)
    for line in lines:
        sound, word, *_ = unicodedata.normalize("NFC", line).split(":")
        is_used = counts[sound] >= MIN_COUNT and len(sound) == len(word)
        if is_used and (word in IRREGULAR or all(map(is_korean, word, sound))):
            sounds[word].append(sound)
    return {word: max(options, key=counts.__getitem__) for word, options in sounds.items()}


def derive(
    characters: dict[str, list[str]], words: dict[str, str], counts: Counter[str]
) -> dict[str, str]:
    """Return each character's usual sound, and the words that need an entry of their own."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, sound in words.items():
        for letter, syllable in zip(word[1:], sound[1:], strict=True):
            votes[letter][syllable] += round(math.log(counts[sound]))
    table = {}
    for letter, sounds in characters.items():
        usual = max([*sounds, *votes[letter]], key=votes[letter].__getitem__)
        # The table has a sound as it is before the initial-sound rule.
        table[letter] = next((x for x in sounds if x != usual == initial_sound(x)), usual)
    for size in range(2, LONGEST_WORD + 1):
        table |= {
            word: sound
            for word, sound in words.items()
            # A word of two must also be read rightly as the second half of a compound.
            if len(word) == size
            and (
                read_run(word, "", table) != sound
                or (size == 2 and read_run(f"一{word}", "", table)[1:] != sound)
            )
        }
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path, help="Korean text, compressed with xz")
    parser.add_argument("--share", type=Path, default=Path("/usr/share"))
    args = parser.parse_args()
    lines = (args.share / "libhangul/hanja/hanja.txt").read_text("utf-8").splitlines()
    licence = list(itertools.takewhile(bool, lines))
    characters, counts = character_sounds(args.share / "unicode"), prefix_counts(args.texts)
    words = word_sounds(lines[len(licence) + 1 :], characters, counts)
    spellings: defaultdict[str, str] = defaultdict(str)
    for spelling, sound in sorted(derive(characters, words, counts).items()):
        spellings[sound] += spelling
    header = [f"# {line}" for line in CREDIT.splitlines()] + licence
    rows = [f"{sound} {spellings[sound]}" for sound in sorted(spellings, key=lambda x: (len(x), x))]
    TABLE.write_text("".join(f"{line.rstrip()}\n" for line in header + rows), "utf-8")


if __name__ == "__main__":
    main()
