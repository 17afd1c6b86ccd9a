"""The writing system that a text is mostly in."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from hsk_hf.text.markup import plain_text

# A model knows a script that is the main one of this share of its training texts.
MIN_SHARE = 0.05

_HANGUL, _OTHER_LETTER = re.compile("[가-힣]+"), re.compile(r"[^\W\d가-힣]")


def main_script(text: str) -> str | None:
    """Return a name such as "HANGUL", "LATIN" or "CJK", or None for a text without letters."""
    if len(_HANGUL.findall(text)) > len(_OTHER_LETTER.findall(text)):
        return "HANGUL"
    weights: Counter[str] = Counter()
    for script, weight in filter(None, map(_script, text)):
        weights[script] += weight
    return max(weights, key=weights.__getitem__, default=None)


def common_scripts(texts: Sequence[str]) -> list[str]:
    counts = Counter(main_script(plain_text(text)) for text in texts)
    return sorted(name for name, n in counts.items() if name and n >= MIN_SHARE * len(texts))


@functools.cache
def _script(character: str) -> tuple[str, int] | None:
    """A Hangul syllable or a Chinese character says about as much as three letters."""
    if not character.isalpha():
        return None
    script = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "?").split()[0]
    return script, 3 if script == "CJK" or "가" <= character <= "힣" else 1
