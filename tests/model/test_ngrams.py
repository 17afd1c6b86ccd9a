from collections import Counter

import pytest
import torch

from hsk_hf.model.ngrams import MANY_KEYS, LetterTable, Lookups, View, find_rows, spell
from hsk_hf.model.packing import Letters


def test_runs_stay_inside_their_word_and_marks_are_a_word_of_their_own():
    runs = Lookups.of(Letters.of(["좋다ㅋ", "비"]))
    found = [sorted(spell(key) for key in runs.keys[runs.eojeols == at].tolist()) for at in (0, 1)]
    first = ["좋", "다", "좋다", "다 ", "좋다 ", " 좋", " 좋다", "ㅋ", "ㅋ ", " ㅋ", " ㅋ "]
    assert found == [sorted(first), sorted(["비", "비 ", " 비", " 비 "])]


def test_four_bits_keep_a_vectors_direction_and_length():
    torch.manual_seed(0)
    vectors, view = torch.randn(50, 256) * torch.rand(50, 1), View(50, 256)
    view.store(vectors)
    assert ((view(torch.arange(50)) - vectors).norm(dim=1) / vectors.norm(dim=1)).max() < 0.16


def test_an_eojeol_is_the_sum_of_its_known_runs():
    runs = Lookups.of(Letters.of(["비비", "눈"]))
    table = LetterTable(2, {"own": 4})
    table.keys = torch.tensor(sorted({k for k in runs.keys.tolist() if spell(k) in ("비", " 비")}))
    table.view("own").store(torch.tensor([[1.0, -1, 1, 1], [5, 5, -5, 5]]))
    once, at_the_edge = table.view("own")(torch.arange(2))
    torch.testing.assert_close(
        table(runs)[0], torch.stack([2 * once + at_the_edge, torch.zeros(4)])
    )


@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_runs_across_spaces_mix_the_text_as_written_with_the_text_joined(share):
    def total(*parts):
        found = Counter()
        for runs, factor in parts:
            weights = torch.ones(len(runs.keys)) if runs.weights is None else runs.weights
            for key, weight in zip(runs.keys.tolist(), weights.tolist(), strict=True):
                found[spell(key)] += factor * weight
        return dict(+found)

    written = Letters.of(["할", "수", "있다ㅋ", "비", "온다"])
    mixed = Lookups.across_spaces(written, torch.tensor([0, 0, 1, 0, 1]).bool(), share)
    joined = Lookups.of(Letters.of(["할수있다ㅋ", "비온다"]))
    assert total((mixed, 1)) == pytest.approx(
        total((Lookups.of(written), 1 - share), (joined, share))
    )
    assert mixed.eojeols.diff().min() == 0


@pytest.mark.parametrize("count", [0, 50, 3 * MANY_KEYS])
def test_few_keys_and_many_are_found_alike(count):
    torch.manual_seed(0)
    known, keys = torch.randperm(400)[:200].sort().values, torch.randint(-5, 420, (count,))
    rows, hits = find_rows(known, keys)
    assert hits.tolist() == [at for at, key in enumerate(keys.tolist()) if key in known]
    assert known[rows].equal(keys[hits])


def test_the_written_ngrams_are_among_those_across_spaces():
    letters = Letters.of(["할", "수", "있다ㅋ", "비"])
    across = Lookups.across_spaces(letters, torch.tensor([0, 0, 1, 1]).bool(), 0.6)
    torch.testing.assert_close(across.as_written()[:2], Lookups.of(letters)[:2])
