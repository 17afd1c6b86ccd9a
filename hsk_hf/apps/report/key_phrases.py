"""Which rows hold each phrase, which phrases are typical of some rows, and which are rising."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.report.opinions import DASH, Phrase

MAX_PHRASES, MAX_TYPICAL, MAX_RISING = 30_000, 15, 10
# A phrase is left out if a longer one that holds it has this share of its rows.
COVERED = 0.7
# The chance of calling anything rising when nothing is, over all the phrases together.
FALSE_ALARMS = 0.05
MIN_RATIO = 2.0  # Of a rising phrase's share of the rows, to its earlier one.
SHARED = 0.5  # A phrase is the same complaint as a stronger one that has this share of its rows.


class Rising(NamedTuple):
    phrase: int
    rows: list[int]  # The recent rows that hold it.
    related: list[int]  # Phrases that rose with it, in the same rows.


class PhraseIndex:
    """The phrases that recur in some rows, numbered from the commonest.

    Attributes:
        texts: Each phrase in dictionary form.
        rows: For each row, a phrase's number, start and end, and so on. No phrase comes twice.
    """

    def __init__(self, rows: Iterable[Iterable[Phrase]]) -> None:
        self.rows: list[list[int]] = []
        numbers: dict[str, int] = {}
        for phrases in rows:
            firsts = {phrase.text: phrase for phrase in reversed(list(phrases))}
            self.rows.append([])
            for text, start, end in firsts.values():
                self.rows[-1] += numbers.setdefault(text, len(numbers)), start, end
        self.texts = list(numbers)
        self._keep_recurring()

    def _keep_recurring(self) -> None:
        texts, counts = self.texts, self.counts(range(len(self.rows)))
        least = 2 if max(counts.values(), default=0) > 1 else 1
        recurring = [(number, n) for number, n in counts.most_common(MAX_PHRASES) if n >= least]
        in_pairs: dict[str, int] = {}  # For a noun, the count of its commonest pair of nouns.
        for number, count in recurring:
            if " " in texts[number] and DASH not in texts[number]:
                for part in texts[number].split(" "):
                    if not part.endswith("다"):
                        in_pairs.setdefault(part, count)
        kept = [number for number, n in recurring if in_pairs.get(texts[number], 0) < COVERED * n]
        numbers = {old: new for new, old in enumerate(kept)}
        self.texts = [texts[old] for old in kept]
        for row in self.rows:
            triples = zip(row[::3], row[1::3], row[2::3], strict=True)
            row[:] = [x for old, *span in triples if old in numbers for x in (numbers[old], *span)]

    def counts(self, rows: Iterable[int]) -> Counter[int]:
        """Return how many of `rows` hold each phrase."""
        return Counter(number for row in rows for number in self.rows[row][::3])

    def holders(self, numbers: Iterable[int], rows: Iterable[int]) -> dict[int, list[int]]:
        """Return, for each of these phrases, those of `rows` that hold it."""
        holders: dict[int, list[int]] = {number: [] for number in numbers}
        for row in rows:
            for number in holders.keys() & self.rows[row][::3]:
                holders[number].append(row)
        return holders

    def typical(
        self, rows: Sequence[int], whole: Counter[int], total: int, opinions: bool
    ) -> list[int]:
        """Return the opinions, or the other phrases, that are commoner in `rows` than elsewhere.

        `whole` has the counts of all rows, and `total` is their sum. phrases.js ranks in the same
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
