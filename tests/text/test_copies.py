"""Copies of a text never fall on both sides of a split."""

import unicodedata
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from hsk_hf.io.labels import Corpus
from hsk_hf.text.words import copy_groups, count_copies
from hsk_hf.training.splits import folds, hold_out

LABELS = ["a"] * 200 + ["b"] * 30 + ["c"] * 2 + ["d"]
DISTINCT = Corpus([f"글 {row}" for row in range(len(LABELS))], LABELS)
corpora = st.lists(st.tuples(st.integers(0, 15), st.sampled_from("abc")), min_size=1).map(
    lambda rows: Corpus([f"글 {number}" for number, _ in rows], [label for _, label in rows])
)


def test_copies_may_differ_in_spacing_composition_and_width():
    text = "배송 2일 걸림!"
    copies = [" 배송\t2일걸림! ", unicodedata.normalize("NFD", text), "배송 ２일 걸\u200b림！"]
    assert copy_groups([text, "배송 3일 걸림!", *copies]) == [0, 1, 0, 0, 0]
    assert count_copies([*copies, "다른 글"], [text]) == 3


def test_the_validation_slice_is_stratified():
    training, validation = hold_out(DISTINCT, seed=0)
    assert [LABELS[row] for row in validation] == ["a"] * 20 + ["b"] * 3 + ["c"]
    assert sorted(training + validation) == list(range(len(LABELS)))
    assert hold_out(DISTINCT, seed=0)[1] == validation != hold_out(DISTINCT, seed=1)[1]


def test_a_file_of_copies_still_gets_its_share_of_validation_rows():
    _, validation = hold_out(Corpus(DISTINCT.texts * 5, LABELS * 5), seed=0)
    assert Counter((LABELS * 5)[row] for row in validation) == {"a": 100, "b": 15, "c": 5}


@given(corpora, st.integers(0, 9))
def test_the_slice_parts_no_copies_and_takes_no_whole_class(corpus, seed):
    training, validation = map(corpus.take, hold_out(corpus, seed))
    assert not set(training.texts) & set(validation.texts)
    assert training.classes == corpus.classes


def fold_of_each(parts):
    return [fold for _, fold in sorted((x, at) for at, rows in enumerate(parts) for x in rows)]


def test_folds_are_stratified():
    found = fold_of_each(parts := folds(DISTINCT, 5, seed=0))
    counts = Counter(zip(LABELS, found, strict=True))
    assert all((counts["a", fold], counts["b", fold]) == (40, 6) for fold in range(5))
    assert sorted(Counter(found).values()) == [46, 46, 47, 47, 47]
    assert folds(DISTINCT, 5, seed=0) == parts != folds(DISTINCT, 5, seed=1)


@given(corpora, st.integers(2, 5))
def test_folds_part_no_copies_and_none_is_left_empty(corpus, count):
    found, different = folds(corpus, count, seed=0), len(set(corpus.texts))
    assert len(found) == (count if different >= count else 0)
    if found:
        assert len(set(zip(corpus.texts, fold_of_each(found), strict=True))) == different
