"""Each label's key phrases: runs of words in its evidence, merged by their content morphemes."""

import functools
from collections import Counter, defaultdict
from typing import NamedTuple

from hsk_hf.document import Document
from hsk_hf.text.tags import TAGS, Morpheme, tag_id

MAX_WORDS = 3
KEY_PHRASES = 15
# A longer phrase says more, so each further word counts as this many more rows for each row.
WORD_BONUS = 2.0
# A phrase is left out if it shares a stem, and this much of their rows, with one that is listed.
COVERED = 0.6
_CONTENT = {"NNG", "NNP", "NR", "VV", "VA", "VCN", "XR", "UN", "UV", "OL", "OH", "ON", "XPN", "MAG"}
_WEAK = {"MAG", "ON", "NR", "XPN"}  # Alone, these name nothing.
_EMPTY_STEMS = {"하", "되", "있", "보", "같", "그렇", "이렇"}
_DEGREES = {"너무", "정말", "진짜", "아주", "매우", "좀", "많이", "참", "넘", "완전", "그냥"}
_NEGATIONS = {"않", "못하", "없", "말"}


class KeyPhrase(NamedTuple):
    text: str  # Its commonest wording.
    rows: list[int]


class KeyPhrases:
    def __init__(self) -> None:
        # For each label and key: a row, then its wording, and so on.
        self._found: dict[str, dict[tuple[str, ...], list]] = defaultdict(lambda: defaultdict(list))
        self._totals: Counter[tuple[str, ...]] = Counter()

    def add(self, row: int, document: Document) -> None:
        words = [word for word, _ in document.analysis]
        contents = [_content(morphemes) for _, morphemes in document.analysis]
        numbers = {word.starts[0]: at for at, word in enumerate(words)}
        by_label: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
        for span in document.evidence:
            wordings, at = by_label[span.label or document.label or ""], numbers.get(span.start, 0)
            stop = at + len(span.text.split())
            for first in range(max(at - MAX_WORDS + 1, 0), min(stop, len(words))):
                key: tuple[str, ...] = ()
                names_something = False
                for last in range(first, min(first + MAX_WORDS, len(words))):
                    forms, is_strong = contents[last]
                    key, names_something = key + forms, names_something or is_strong
                    if last >= at and names_something and forms and contents[first][0]:
                        wording = document.text[words[first].starts[0] : words[last].ends[-1]]
                        wordings.setdefault(key, wording)
                    if words[last].closes_line or words[last].text[-1] in ".,?!…":
                        break
        for label, wordings in by_label.items():
            for key, wording in wordings.items():
                self._found[label][key] += (row, wording)
        self._totals.update({key for wordings in by_label.values() for key in wordings})

    def of(self, label: str) -> list[KeyPhrase]:
        """Those that recur, the commonest first. Phrases that other labels share count less."""

        def worth(key: tuple[str, ...]) -> float:
            count, words = len(found[key]) // 2, len(found[key][1].split())
            return (count - 0.9) * (1 + WORD_BONUS * (words - 1)) * count / self._totals[key]

        found = self._found[label]
        recurring = [key for key, pairs in found.items() if len(pairs) > 2] or found
        listed: dict[tuple[str, ...], set[int]] = {}
        for key in sorted(recurring, key=worth, reverse=True):
            rows = set(found[key][::2])
            related = (own for other, own in listed.items() if set(other) & set(key))
            if all(len(own & rows) < COVERED * max(len(rows), len(own)) for own in related):
                listed[key] = rows
            if len(listed) == KEY_PHRASES:
                break
        phrases = (KeyPhrase(_commonest(found[key][1::2]), found[key][::2]) for key in listed)
        return sorted(phrases, key=lambda phrase: -len(phrase.rows))


@functools.lru_cache(maxsize=50_000)
def _content(morphemes: tuple[Morpheme, ...]) -> tuple[tuple[str, ...], bool]:
    """An eojeol's stems, and whether any of them names something. A negation is never dropped."""
    tagged = [(one.form, TAGS[tag_id(one.tag)]) for one in morphemes if one.form not in _DEGREES]
    kept = [(form, tag) for form, tag in tagged if tag in _CONTENT or form in _NEGATIONS]
    strong = (tag not in _WEAK and form not in _EMPTY_STEMS | _NEGATIONS for form, tag in kept)
    return tuple(form for form, _ in kept), any(strong)


def _commonest(wordings: list[str]) -> str:
    return Counter(one.strip(".,?!…~\"'") or one for one in wordings).most_common(1)[0][0]
