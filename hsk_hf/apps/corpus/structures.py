"""A corpus's recurring structures: the commonest, those of each group, and those of each label."""

import bisect
import heapq
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple, TextIO

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.apps.corpus.pages import Data, Lexicon, Numbering, write_corpus_page
from hsk_hf.apps.corpus.patterns import KINDS, structures_in
from hsk_hf.apps.corpus.query import quoted, restriction
from hsk_hf.io.parses import ParsedRow, Tree
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.text.document import Document

EXAMPLES, MAX_EXAMPLE_LENGTH = 3, 60
MIN_COUNT = 2
MIN_Z = 1.96  # Less is within chance.

Key = tuple[str, str]  # A kind and a pattern.
Record = dict[str, Any]


class Listing(NamedTuple):
    """One of a summary's lists."""

    rows: int
    structures: list[Record]
    group: tuple[str, str] | None = None  # A column and its value.
    label: str | None = None


def listings(summary: Record) -> list[Listing]:
    """Return the list of the whole corpus, those of the groups, and those of the labels."""
    groups, labels = summary.get("groups", ()), summary.get("important", ())
    return [
        Listing(summary["rows"], summary["structures"]),
        *(Listing(x["rows"], x["structures"], group=(x["by"], x["name"])) for x in groups),
        *(Listing(x["rows"], x["structures"], label=x["label"]) for x in labels),
    ]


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

    def best(
        self, scores: Mapping[Key, float], top: int, name: str = "", within: str = ""
    ) -> list[Record]:
        """Return each kind's recurring structures with the highest `scores`, given as `name`."""
        records = []
        for kind in KINDS:
            keys = (key for key in scores if key[0] == kind and self.counts[key] >= MIN_COUNT)
            for key in heapq.nlargest(top, keys, key=scores.__getitem__):
                record = {"kind": kind, "pattern": key[1], "count": self.counts[key]}
                score = {name: round(scores[key], 2)} if name else {}
                examples = [text for _, text in sorted(self._examples[key], reverse=True)]
                query = f"[{kind}={quoted(key[1])}]{within}"
                records.append(record | score | {"examples": examples, "query": query})
        return records


class Structures:
    """Counts structures in the whole corpus, in the groups of the columns `by`, and by label.

    A page needs the sentences again once the counts are known, so they wait in the file `spool`.
    """

    def __init__(self, by: list[str], spool: IO[bytes] | None = None) -> None:
        self._whole, self._sentences, self._spool = Tally(), 0, spool
        self._groups: dict[str, dict[str, Tally]] = {name: defaultdict(Tally) for name in by}
        self._labels: dict[str, Tally] = defaultdict(Tally)

    def add(self, row: ParsedRow, answer: Document | None = None) -> None:
        """Count a row's structures. `answer` is a classifier's answer for the row's text."""
        groups = [(by, cell_name(cell_of(row.cells, by))) for by in self._groups]
        tallies = [self._whole, *(self._groups[by][name] for by, name in groups)]
        label = (answer.label or "") if answer and row.trees else None
        decided = None if label is None else self._labels[label]
        weights = _word_weights(row, answer) if answer and decided else [[] for _ in row.trees]
        for tally in filter(None, [*tallies, decided]):
            tally.rows += 1
            tally.words += sum(len(tree.words) for tree in row.trees)
        self._sentences += len(row.trees)
        for tree, word_weights in zip(row.trees, weights, strict=True):
            occurrences = [(x[:2], x.words) for x in structures_in(tree)]
            for key, words in occurrences:
                example = _example(tree, words)
                for tally in tallies:
                    tally.add(key, example)
                if decided:
                    decided.add(key, example, sum(word_weights[at] for at in words))
            if self._spool:
                alone = ParsedRow(row.number, "", [tree], row.cells)
                pickle.dump((alone, groups, label, word_weights, occurrences), self._spool)

    def summary(self, top: int) -> Record:
        """Return the lists of structures, each with at most `top` of each kind."""
        whole = self._whole
        sizes = {"rows": whole.rows, "sentences": self._sentences}
        groups = [
            {"by": by, "name": name, "rows": tally.rows}
            | {"structures": self._typical(tally, top, restriction(by, name))}
            for by, tallies in self._groups.items()
            for name, tally in sorted(tallies.items(), key=lambda pair: -pair[1].rows)
        ]
        important = [
            {"label": label, "rows": tally.rows, "structures": self._deciding(tally, top)}
            for label, tally in sorted(self._labels.items(), key=lambda pair: -pair[1].rows)
        ]
        more = {name: x for name, x in {"groups": groups, "important": important}.items() if x}
        return sizes | {"structures": whole.best(whole.counts, top)} | more

    def _typical(self, group: Tally, top: int, within: str) -> list[Record]:
        size, whole = group.words, self._whole.words
        scores = {
            key: z
            for key, count in group.counts.items()
            if (z := log_odds_z(count, size, self._whole.counts[key], whole)) >= MIN_Z
        }
        return group.best(scores, top, "z", within)

    def _deciding(self, label: Tally, top: int) -> list[Record]:
        """A query knows no model, so `count` is the whole corpus's, and `in_label` the label's."""
        records = label.best({key: x for key, x in label.weights.items() if x > 0}, top, "weight")
        return [
            x | {"count": self._whole.counts[x["kind"], x["pattern"]], "in_label": x["count"]}
            for x in records
        ]

    def write_page(self, summary: Record, about: Data, stream: TextIO) -> None:
        """Write the lists, and each sentence with the places of the listed structures in it."""
        lexicon, patterns, parts = Lexicon(), Numbering[Key](), Numbering[object]()
        lists = [
            listing._asdict()
            | {"id": parts[listing.group or listing.label]}
            | {"structures": [x | {"id": patterns[x["kind"], x["pattern"]]} for x in listing[1]]}
            for listing in listings(summary)
        ]

        def sentences(spool: IO[bytes]) -> Iterator[Data]:
            spool.seek(0)
            for _ in range(self._sentences):
                row, groups, label, weights, occurrences = pickle.load(spool)
                if listed := [(words, patterns[x]) for x, words in occurrences if x in patterns]:
                    yield lexicon.sentence(row, row.trees[0]) | {
                        "marked": [words for words, _ in listed],
                        "patterns": [pattern for _, pattern in listed],
                        "lists": [parts[part] for part in {None, *groups, label}],
                        "weights": [round(weight, 3) for weight in weights],
                    }

        about = about | {"lists": lists, "sentences": self._sentences}
        rows = sentences(self._spool) if self._spool else ()
        write_corpus_page("structures", stream, lexicon, rows, lambda: about)


def _word_weights(row: ParsedRow, answer: Document) -> list[list[float]]:
    """Return each sentence's words' shares of their phrases' importance, less the text's mean."""
    edges = [phrase.start for phrase in answer.phrases]
    importance = [phrase.importance or 0 for phrase in answer.phrases] or [0]
    owners = [
        [max(bisect.bisect_right(edges, start) - 1, 0) for start, _ in tree.spans()]
        for tree in row.trees
    ]
    sizes = Counter(owner for sentence in owners for owner in sentence)
    mean = sum(importance[owner] for owner in sizes) / sizes.total()
    return [[importance[owner] / sizes[owner] - mean for owner in sentence] for sentence in owners]


def _example(tree: Tree, chosen: tuple[int, ...]) -> str:
    parts = (
        ("… " if n and at > chosen[n - 1] + 1 else "") + tree.words[at]
        for n, at in enumerate(chosen)
    )
    return " ".join(parts)[:MAX_EXAMPLE_LENGTH]
