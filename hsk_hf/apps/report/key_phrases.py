"""Which rows hold each phrase, which phrases are typical of some rows, and which are rising."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.opinions.clauses import Term
from hsk_hf.apps.opinions.reviews import DASH, Review

MAX_PHRASES, MAX_TYPICAL, MAX_RISING = 30_000, 15, 10
# A phrase is left out if a longer one that holds it has this share of its rows.
COVERED = 0.7
# A noun is a fragment of other words if so many times as many rows hold its letters.
FRAGMENT = 3
# The chance of calling anything rising when nothing is, over all the phrases together.
FALSE_ALARMS = 0.05
MIN_RATIO = 2.0  # Of a rising phrase's share of the rows, to its earlier one.
SHARED = 0.5  # A phrase is the same complaint as a stronger one that has this share of its rows.


class Rising(NamedTuple):
    phrase: int
    rows: list[int]  # The recent rows that hold it.
    related: list[int]  # Phrases that rose with it, in the same rows.


def phrases_in(review: Review) -> Iterator[Term]:
    """Yield a text's nouns, pairs of nouns and predicates."""
    yield from (term for term in review.terms if len(term.text) > 1)
    nouns = [term for term in review.terms if _is_noun(term.text) and " " not in term.text]
    for first, second in itertools.pairwise(nouns):
        pair = Term(f"{first.text} {second.text}", first.start, second.end)
        if review.text[pair.start : pair.end] == pair.text:
            yield pair


def _is_noun(phrase: str) -> bool:
    return not phrase.endswith("다") and DASH not in phrase


class PhraseIndex:
    """The phrases that recur in some rows, numbered from the commonest.

    With the rows' `texts`, a row also holds each noun whose letters it has, as 배송 in 배송비. So
    a search for those letters finds the rows that the noun counts.

    Attributes:
        texts: Each phrase in dictionary form.
        rows: For each row, the start and the end of each phrase, by its number.
    """

    def __init__(self, rows: Iterable[Iterable[Term]], texts: Sequence[str] = ()) -> None:
        places = [{x.text: (x.start, x.end) for x in reversed(list(row))} for row in rows]
        counts = Counter(itertools.chain.from_iterable(places))
        least = 2 if max(counts.values(), default=0) > 1 else 1
        recurring = [phrase for phrase, n in counts.most_common(MAX_PHRASES) if n >= least]
        nouns = defaultdict(list)
        for noun in filter(_is_noun, recurring):
            nouns[noun[:2]].append(noun)
        for row, text in zip(places, texts, strict=False):
            for at in range(len(text) - 1):
                for noun in nouns.get(text[at : at + 2], ()):
                    if text.startswith(noun, at):
                        row.setdefault(noun, (at, at + len(noun)))
        held = Counter(itertools.chain.from_iterable(places))
        in_pairs: Counter[str] = Counter()  # For a noun, the count of its commonest pair.
        for pair in (phrase for phrase in recurring if " " in phrase and _is_noun(phrase)):
            for noun in pair.split():
                in_pairs[noun] = max(in_pairs[noun], held[pair])
        self.texts = [
            phrase
            for phrase in recurring
            if in_pairs[phrase] < COVERED * held[phrase]
            and held[phrase] <= FRAGMENT * counts[phrase]
        ]
        numbers = {phrase: number for number, phrase in enumerate(self.texts)}
        self.rows = [{numbers[x]: row[x] for x in row if x in numbers} for row in places]

    def counts(self, rows: Iterable[int]) -> Counter[int]:
        """Return how many of `rows` hold each phrase."""
        return Counter(number for row in rows for number in self.rows[row])

    def holders(self, numbers: Iterable[int], rows: Iterable[int]) -> dict[int, list[int]]:
        """Return, for each of these phrases, those of `rows` that hold it."""
        holders: dict[int, list[int]] = {number: [] for number in numbers}
        for row in rows:
            for number in holders.keys() & self.rows[row].keys():
                holders[number].append(row)
        return holders

    def typical(
        self, rows: Sequence[int], whole: Counter[int], total: int, opinions: bool
    ) -> list[int]:
        """Return the opinions, or the other phrases, that are commoner in `rows` than elsewhere.

        `whole` has the counts of all rows, and `total` is their sum. counts.js ranks in the same
        way, for the rows that the page's filters leave.
        """
        counts = self.counts(rows)
        size, least = counts.total(), min(max(counts.values(), default=0), 2)
        scores = {
            number: log_odds_z(count, size, whole[number], total) if size < total else count
            for number, count in sorted(counts.items())
            if count >= least and (DASH in self.texts[number]) == opinions
        }
        best = heapq.nlargest(MAX_TYPICAL, scores, scores.__getitem__)
        return [number for number in best if scores[number] > 0]

    def rising(
        self, recent: Sequence[int], earlier: Sequence[int], level: float = FALSE_ALARMS
    ) -> list[Rising]:
        """Return the phrases that rose in the `recent` rows, the strongest first.

        This is Fisher's exact test, with Tarone's correction for many phrases.
        """
        now, before = self.counts(recent), self.counts(earlier)
        if not now or not earlier:
            return []
        counts = np.array([now[number] for number in range(len(self.texts))])
        totals = counts + [before[number] for number in range(len(self.texts))]

        def p_values(observed: np.ndarray) -> np.ndarray:
            pairs, places = np.unique(np.stack([observed, totals]), axis=1, return_inverse=True)
            rows = len(recent) + len(earlier)
            return hypergeom.sf(pairs[0] - 1, rows, pairs[1], len(recent))[places]

        # A phrase that is too rare ever to pass raises no false alarm, and so is not counted.
        least = np.sort(p_values(np.minimum(totals, len(recent))))
        tested = np.arange(1, len(least) + 1)
        testable = tested[np.searchsorted(least, level / tested, "right") <= tested][0]
        chances = p_values(counts)
        has_grown = counts * len(earlier) >= MIN_RATIO * (totals - counts) * len(recent)
        passed = np.flatnonzero((chances <= level / testable) & has_grown)
        ranked = passed[chances[passed].argsort(kind="stable")].tolist()
        listed: list[Rising] = []
        for number, rows in self.holders(ranked, recent).items():
            same = (x for x in listed if len({*rows} & {*x.rows}) >= SHARED * len(rows))
            if stronger := next(same, None):
                stronger.related.append(number)
            elif len(listed) < MAX_RISING:
                listed.append(Rising(number, rows, []))
        return listed
