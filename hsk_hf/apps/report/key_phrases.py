"""Which rows hold each phrase, and which phrases are typical of some of the rows."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.report.opinions import DASH, Phrase

SHOWN = 15
MAX_PHRASES = 30_000
# A phrase is left out if a longer one that holds it has this share of its rows.
COVERED = 0.7


class PhraseIndex:
    """Phrases are numbered as they first appear.

    Attributes:
        texts: Each phrase in dictionary form.
        rows: For each row, a phrase's number, start and end, and so on. No phrase comes twice.
    """

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.rows: list[list[int]] = []
        self._numbers: dict[str, int] = {}

    def add(self, phrases: Iterable[Phrase]) -> None:
        firsts = {phrase.text: phrase for phrase in reversed(list(phrases))}
        self.rows.append([])
        for text, start, end in firsts.values():
            self.rows[-1] += self._numbers.setdefault(text, len(self._numbers)), start, end

    def finish(self) -> None:
        """Keep the phrases that recur, and number them anew, the commonest first."""
        texts, counts = list(self._numbers), self.counts(range(len(self.rows)))
        least = 2 if max(counts.values(), default=0) > 1 else 1
        recurring = [(one, n) for one, n in counts.most_common(MAX_PHRASES) if n >= least]
        longest: dict[str, int] = {}
        for number, count in recurring:
            for part in texts[number].split(DASH if DASH in texts[number] else " "):
                if part != texts[number] and DASH not in texts[number] and part[-1] != "다":
                    longest.setdefault(part, count)
        kept = [one for one, n in recurring if longest.get(texts[one], 0) < COVERED * n]
        numbers = {old: new for new, old in enumerate(kept)}
        self.texts, self._numbers = [texts[old] for old in kept], {}
        for row in self.rows:
            triples = zip(row[::3], row[1::3], row[2::3], strict=True)
            row[:] = [x for one, *span in triples if one in numbers for x in (numbers[one], *span)]

    def counts(self, rows: Iterable[int]) -> Counter[int]:
        return Counter(number for row in rows for number in self.rows[row][::3])

    def holders(self, numbers: Iterable[int], rows: Iterable[int]) -> dict[int, list[int]]:
        """For each of these phrases, those of `rows` that hold it."""
        found: dict[int, list[int]] = {number: [] for number in numbers}
        for row in rows:
            for number in found.keys() & self.rows[row][::3]:
                found[number].append(row)
        return found

    def typical(self, rows: Sequence[int], whole: Counter[int], opinions: bool) -> list[int]:
        """The opinions, or the other phrases, that are commonest in `rows` beside the `whole`.

        report.js ranks in the same way, for the rows that the page's filters leave.
        """
        counts = self.counts(rows)
        size, total, least = counts.total(), whole.total(), min(max(counts.values(), default=0), 2)
        scores = {
            number: log_odds_z(count, size, whole[number], total) if size < total else count
            for number, count in sorted(counts.items())
            if count >= least and (DASH in self.texts[number]) == opinions
        }
        return [one for one in heapq.nlargest(SHOWN, scores, scores.__getitem__) if scores[one] > 0]
