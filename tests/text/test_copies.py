"""Copies of a text never fall on both sides of a split."""

import unicodedata
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsk_hf.io.labels import Corpus
from hsk_hf.text.words import copy_groups, count_copies
from hsk_hf.training.splits import hold_out, parts_of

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


def held_out(corpus, seed):
    return hold_out(copy_groups(corpus.texts), corpus.labels, seed)


def test_the_validation_slice_is_stratified():
    validation = held_out(DISTINCT, seed=0)
    assert [LABELS[row] for row in validation] == ["a"] * 20 + ["b"] * 3 + ["c"]
    assert held_out(DISTINCT, seed=0) == validation != held_out(DISTINCT, seed=1)


def test_a_file_of_copies_still_gets_its_share_of_validation_rows():
    validation = held_out(Corpus(DISTINCT.texts * 5, LABELS * 5), seed=0)
    assert Counter((LABELS * 5)[row] for row in validation) == {"a": 100, "b": 15, "c": 5}


@given(corpora, st.integers(0, 9))
def test_the_slice_parts_no_copies_and_takes_no_whole_class(corpus, seed):
    held = held_out(corpus, seed)
    training = corpus.take([row for row in range(len(corpus.texts)) if row not in held])
    assert not set(training.texts) & set(corpus.take(held).texts)
    assert training.classes == corpus.classes


def test_parts_are_even_and_follow_the_seed():
    first, again, other = (parts_of(np.arange(233), 5, seed) for seed in (0, 0, 1))
    assert sorted(map(len, first)) == [46, 46, 47, 47, 47]
    assert first[0].tolist() == again[0].tolist() != other[0].tolist()


@given(corpora, st.integers(2, 5))
def test_parts_hold_each_row_once_and_keep_copies_together(corpus, count):
    parts, different = parts_of(np.array(copy_groups(corpus.texts)), count), len(set(corpus.texts))
    assert len(parts) == min(count, different)
    assert sorted(np.concatenate(parts)) == list(range(len(corpus.texts)))
    assert sum(len({corpus.texts[row] for row in part}) for part in parts) == different
