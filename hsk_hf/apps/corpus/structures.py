"""A corpus's recurring structures: the commonest, each group's, and those that decide labels."""

import bisect
import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.corpus.patterns import KINDS, structures_in
from hsk_hf.io.parses import CorpusWord, ParsedRow
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.text.document import Document

EXAMPLES, MAX_EXAMPLE_LENGTH = 3, 60
MIN_COUNT = 2
MIN_Z = 1.96  # Less is within chance.
MAX_GROUPS = 200

Key = tuple[str, str]  # A kind and a pattern.


class Tally:
    """The structures of some of the rows."""

    def __init__(self) -> None:
        self.rows = self.words = 0
        self.counts: Counter[Key] = Counter()
        self.weights: dict[Key, float] = defaultdict(float)
        self._examples: dict[Key, list[tuple[float, str]]] = defaultdict(list)

    def add(self, key: Key, example: str, weight: float = 0.0) -> None:
        self.counts[key] += 1
        self.weights[key] += weight
        kept = self._examples[key]
        if (len(kept) < EXAMPLES or weight > kept[0][0]) and all(x != example for _, x in kept):
            (heapq.heappush if len(kept) < EXAMPLES else heapq.heapreplace)(kept, (weight, example))

    def best(self, scores: Mapping[Key, float], top: int, name: str = "") -> list[dict[str, Any]]:
        """Return each kind's recurring structures with the highest `scores`, given as `name`."""
        records = []
        for kind in KINDS:
            keys = (key for key in scores if key[0] == kind and self.counts[key] >= MIN_COUNT)
            for key in heapq.nlargest(top, keys, key=scores.__getitem__):
                record = {"kind": kind, "pattern": key[1], "count": self.counts[key]}
                score = {name: round(scores[key], 2)} if name else {}
                examples = [text for _, text in sorted(self._examples[key], reverse=True)]
                records.append(record | score | {"examples": examples})
        return records


class Structures:
    """Counts structures in the whole corpus, in the groups of the columns `by`, and by label."""

    def __init__(self, by: list[str]) -> None:
        self._whole, self._sentences = Tally(), 0
        self._groups: dict[str, dict[str, Tally]] = {name: defaultdict(Tally) for name in by}
        self._labels: dict[str, Tally] = defaultdict(Tally)

    def add(self, row: ParsedRow, answer: Document | None = None) -> None:
        """Count a row's structures. `answer` is a classifier's answer for the row's text."""
        tallies = [self._whole]
        tallies += (
            groups[cell_name(cell_of(row.cells, by))] for by, groups in self._groups.items()
        )
        decided = self._labels[answer.label or ""] if answer and row.sentences else None
        weights = _word_weights(row, answer) if answer and decided else {}
        for tally in filter(None, [*tallies, decided]):
            tally.rows += 1
            tally.words += sum(len(words) for words in row.sentences)
        self._sentences += len(row.sentences)
        for words in row.sentences:
            for kind, pattern, members in structures_in(words):
                example = _example(words, members)
                for tally in tallies:
                    tally.add((kind, pattern), example)
                if decided:
                    decided.add(
                        (kind, pattern), example, sum(weights[words[x].start] for x in members)
                    )

    def summary(self, top: int) -> dict[str, Any]:
        """Return the lists of structures, each with at most `top` of each kind."""
        whole = self._whole
        sizes = {"rows": whole.rows, "sentences": self._sentences}
        groups = [
            {
                "by": column,
                "name": name,
                "rows": tally.rows,
                "structures": self._typical(tally, top),
            }
            for column, tallies in self._groups.items()
            for name, tally in sorted(tallies.items(), key=lambda x: -x[1].rows)[:MAX_GROUPS]
        ]
        important = [
            {"label": label, "rows": tally.rows, "structures": tally.best(weights, top, "weight")}
            for label, tally in sorted(self._labels.items(), key=lambda pair: -pair[1].rows)
            for weights in [{key: x for key, x in tally.weights.items() if x > 0}]
        ]
        more = {name: x for name, x in {"groups": groups, "important": important}.items() if x}
        return sizes | {"structures": whole.best(whole.counts, top)} | more

    def _typical(self, group: Tally, top: int) -> list[dict[str, Any]]:
        size, whole = group.words, self._whole.words
        scores = {
            key: z
            for key, count in group.counts.items()
            if (z := log_odds_z(count, size, self._whole.counts[key], whole)) >= MIN_Z
        }
        return group.best(scores, top, "z")


def _word_weights(row: ParsedRow, answer: Document) -> dict[int, float]:
    """Map each word's start to its share of its phrase's importance, less the text's mean."""
    starts = [word.start for words in row.sentences for word in words]
    edges = [phrase.start for phrase in answer.phrases]
    owners = [max(bisect.bisect_right(edges, start) - 1, 0) for start in starts]
    sizes = Counter(owners)
    shares = [(answer.phrases[at].importance or 0) / sizes[at] if edges else 0 for at in owners]
    mean = sum(shares) / len(shares)
    return {start: share - mean for start, share in zip(starts, shares, strict=True)}


def _example(words: list[CorpusWord], chosen: tuple[int, ...]) -> str:
    parts = (
        ("… " if n and at > chosen[n - 1] + 1 else "") + words[at].text
        for n, at in enumerate(chosen)
    )
    return " ".join(parts)[:MAX_EXAMPLE_LENGTH]
