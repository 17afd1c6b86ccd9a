"""Clauses of real reviews, labelled by a teacher that also sees each review's stars.

The teacher learns from clause-labels.tsv: 1,780 model-labelled clauses, each given by its row in
shopping/train.tsv (from 0) and its offsets. Held out in five folds, it is right on 86% of them.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from hsk_hf.apps.opinions.clauses import Clause, clauses_of
from hsk_hf.embedding import view_vectors
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers import KiwiAnalyzer
from hsk_hf.text.document import chunks_of
from scripts.build.sentiment.generated import NEGATIVE, NO_OPINION, POSITIVE
from scripts.runs import read_cells

CLAUSE_LABELS = Path(__file__).with_name("clause-labels.tsv")
SIGNS = {"-": NEGATIVE, "+": POSITIVE, "0": NO_OPINION}
PRIOR_CLAUSES = 4  # A word's statistics are shrunk as if so many more clauses were average.
PART_CLAUSES = 10_000


class Mined(NamedTuple):
    text: str
    clause: Clause
    row: int


def mine(texts: Sequence[str]) -> list[Mined]:
    analyses = (x for part in chunks_of(texts, len, 100_000) for x in analyze(part, KiwiAnalyzer()))
    return [
        Mined(texts[row][clause.start : clause.end], clause, row)
        for row, analysis in enumerate(analyses)
        for clause in clauses_of(analysis)
    ]


def _words(mined: Mined) -> list[str]:
    """Return a clause's words, but not a last one whose ending tells of the clauses after it."""
    clause, words = mined.clause, re.findall(r"[가-힣]+|[ㅠㅜㅡ;^]", mined.text)
    pairs = [f"{target.split()[-1]}–{clause.predicate}" for target in clause.targets]
    written = [f"={word}" for word in (words if clause.closes_sentence else words[:-1])]
    return [*pairs, f"–{clause.predicate}", *(term.text for term in clause.terms), *written]


class Teacher:
    """Labels the clauses of reviews. `labels` are those of the reviews."""

    def __init__(self, clauses: list[Mined], labels: Sequence[str]) -> None:
        self._clauses = clauses
        rows, is_positive = np.array([x.row for x in clauses]), np.array(labels) == POSITIVE
        self._words = CountVectorizer(analyzer=_words, binary=True, min_df=3)
        counts = self._words.fit_transform(clauses)
        places = np.ones(len(rows)), (rows, np.arange(len(rows)))
        of_reviews = (sparse.csr_matrix(places, (len(labels), len(rows))) @ counts).sign()
        by_stars = LogisticRegression(C=0.5, solver="liblinear", fit_intercept=False)
        self._weights = by_stars.fit(of_reviews, is_positive).coef_[0]
        self._statistics = self._describe(rows, 2.0 * is_positive[rows] - 1)

        signs = {
            (int(row), int(start), int(end)): SIGNS[sign]
            for row, start, end, sign in zip(*read_cells(CLAUSE_LABELS), strict=True)
        }
        keys = ((x.row, x.clause.start, x.clause.end) for x in clauses)
        self.given = {at: signs[key] for at, key in enumerate(keys) if key in signs}
        known = [clauses[at] for at in self.given]
        self._letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), min_df=2)
        self._letters.fit(x.text for x in known)
        self._ends = CountVectorizer(analyzer=lambda x: [str(x.clause.predicate), _last(x)[-2:]])
        self._ends.fit(known)
        self._model = LogisticRegression(max_iter=300)
        self._model.fit(self._features(list(self.given)), list(self.given.values()))

    def log_odds(self, clauses: list[Mined]) -> np.ndarray:
        """Return how favourable any clauses are, by their words alone."""
        return self._words.transform(clauses) @ self._weights

    def label(self, places: list[int]) -> list[tuple[str, float]]:
        """Return the likeliest label of each of these clauses, and its probability."""
        parts = chunks_of(places, lambda _: 0, PART_CLAUSES)
        chances = np.vstack([self._model.predict_proba(self._features(part)) for part in parts])
        names = self._model.classes_[chances.argmax(1)].tolist()
        return list(zip(names, chances.max(1).tolist(), strict=True))

    def _features(self, places: list[int]) -> sparse.csr_matrix:
        clauses = [self._clauses[at] for at in places]
        texts = [x.text for x in clauses]
        dense = np.c_[self._statistics[places], 1.2 * view_vectors(texts)]
        blocks = dense, 2 * self._letters.transform(texts), 0.7 * self._ends.transform(clauses)
        return sparse.hstack(blocks, format="csr")

    def _describe(self, rows: np.ndarray, side: np.ndarray) -> np.ndarray:
        """Return each clause's place in its review, and what is usual for clauses with its words.

        A predicate that often opens a review and never ends one, as 주문하다, takes no side.
        """
        clauses, sizes = [x.clause for x in self._clauses], np.bincount(rows)[rows]
        is_first, is_last = rows != np.roll(rows, 1), rows != np.roll(rows, -1)
        predicates, words = [str(x.predicate) for x in clauses], list(map(_last, self._clauses))
        pairs = [f"{x.targets[-1:]}{x.predicate}" for x in clauses]
        leans = [2 * _mean_of_others(keys, side) for keys in (predicates, pairs, words)]
        leans.append(self.log_odds(self._clauses).clip(-3, 3) / 2)
        places = is_first & ~is_last, is_last, sizes == 1
        usual = [4 * _mean_of_others(keys, x) for keys in (predicates, words) for x in places]
        grammar = [
            (x.is_adjectival, x.closes_sentence, bool(x.targets), " " in (x.predicate or ""))
            for x in clauses
        ]
        lengths = np.log([len(x.text) for x in self._clauses])
        signed = [column for x in leans for column in (x, abs(x), x * side)]
        columns = side, *signed, *usual, is_first, is_last, np.log(sizes), lengths, grammar
        return np.column_stack(columns)


def _last(mined: Mined) -> str:
    return "".join(re.findall("[가-힣]+", mined.text)[-1:])


def _mean_of_others(keys: list[str], values: np.ndarray) -> np.ndarray:
    """Return, for each item, the centred mean of the other values that have its key."""
    groups, values = np.unique(keys, return_inverse=True)[1], values - values.mean()
    counts = np.bincount(groups)[groups] - 1 + PRIOR_CLAUSES
    return (np.bincount(groups, values)[groups] - values) / counts
