"""The scripts that build the sentiment model and the scorer of aspects."""

import random

import pytest
import torch

from hsk_hf.saving.loading import BASE
from scripts.build.aspects import __main__ as aspects
from scripts.build.sentiment import meaning
from scripts.build.sentiment.rows import WRITTEN, written_reviews
from scripts.measures.opinions import SHORT_OPINIONS, TUNING
from scripts.runs import read_cells


def test_a_written_review_gives_its_clauses_and_itself_if_it_takes_one_side(tmp_path):
    (file := tmp_path / "x.txt").write_text("#\n0 샀는데 | + 좋아요\n+ 싸고 | - 약해요\n", "utf-8")
    assert written_reviews(file) == [
        [("샀는데", "no opinion"), ("좋아요", "positive"), ("샀는데 좋아요", "positive")],
        [("싸고", "positive"), ("약해요", "negative")],
    ]


def test_no_text_that_is_measured_is_learned():
    learned = {x for file in WRITTEN.glob("*.txt") for r in written_reviews(file) for x, _ in r}
    assert len(learned) > 20_000
    assert learned.isdisjoint([*read_cells(SHORT_OPINIONS)[0], *read_cells(TUNING)[2]])


@pytest.mark.slow
def test_fine_tuning_changes_the_meaning_layers_and_nothing_else(monkeypatch, tmp_path):
    monkeypatch.setattr(meaning, "STEPS", 3)
    monkeypatch.setattr(meaning, "WORDS", {"some": 20})
    rows = [("최고예요", "negative"), ("최악이에요", "positive"), ("어제 샀어요", "no opinion")]
    base, before = BASE.load(), BASE.load().state_dict()
    meaning.fine_tune(base, {"some": rows}, tmp_path / "state.pt")
    changed = {name for name, x in base.state_dict().items() if not x.equal(before[name])}
    assert {"meaning.out.weight", "table.views.meaning.codes"} <= changed
    assert all("meaning" in name for name in changed)


def test_the_scorer_learns_which_aspect_a_vector_belongs_to(monkeypatch):
    monkeypatch.setattr(aspects, "STEPS", 60)
    draws = torch.Generator().manual_seed(0)
    noise = torch.nn.functional.normalize(torch.randn(3, 12, 512, generator=draws), dim=2)
    field = [aspects.Examples(name, x, 6) for name, x in zip("가나-", noise, strict=True)]
    scorer = aspects.trained([field])
    assert aspects.accuracy(scorer, [field]) > 0.9
    others = [x._replace(vectors=x.vectors.roll(1, 1)) for x in field]
    assert aspects.accuracy(scorer, [others]) < 0.7  # Only the shown words find themselves.
    logits, answers = aspects.trial(aspects.AspectScorer(), field, random.Random(0))
    assert answers[-1] == logits.shape[1] - 1
