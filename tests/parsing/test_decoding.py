"""Tree decoding and the parser's layers, against brute force."""

import itertools

import numpy as np
import pytest
import torch

from hsk_hf.model.base import BiLSTM
from hsk_hf.model.packing import Groups
from hsk_hf.model.parser import cut_chances
from hsk_hf.parsing.decoding import are_trees, best_trees
from tests.helpers import is_tree


@pytest.mark.parametrize("length", range(1, 6))
@pytest.mark.parametrize("projective", [True, False])
def test_decoding_finds_the_best_of_all_trees(length, projective):
    everything = np.array(list(itertools.product(range(length + 1), repeat=length)))
    valid = np.array([is_tree(heads.tolist(), projective) for heads in everything])
    np.testing.assert_array_equal(are_trees(everything, projective), valid)
    trees, arcs = everything[valid], np.random.default_rng(0).normal(size=(300, length, length + 1))
    totals = arcs[:, np.arange(length), trees].sum(-1)
    np.testing.assert_array_equal(best_trees(arcs, projective), trees[totals.argmax(1)])


def test_a_gap_is_cut_unless_an_arc_crosses_it_in_either_direction():
    torch.manual_seed(0)
    arcs = torch.randn(2, 3, 4)
    chances = arcs.softmax(-1)
    found = cut_chances(arcs, Groups.of_sizes(torch.tensor([3, 3]))).view(2, 3)
    for gap in (0, 1):
        linked = chances[:, gap, gap + 2] + chances[:, gap + 1, gap + 1]
        torch.testing.assert_close(found[:, gap], 1 - linked)


def test_the_packed_lstm_equals_torchs_on_each_group_alone():
    torch.manual_seed(0)
    ours, stock, sizes = BiLSTM(5, 4), torch.nn.LSTM(5, 4, bidirectional=True), [3, 1, 17, 2]
    backward = {f"{name}_reverse": x for name, x in ours.back.state_dict().items()}
    stock.load_state_dict(ours.ahead.state_dict() | backward)
    items = torch.randn(sum(sizes), 5)
    expected = torch.cat([stock(group)[0] for group in items.split(sizes)])
    for with_gradient in (True, False):
        with torch.set_grad_enabled(with_gradient):
            torch.testing.assert_close(ours(items, Groups.of_sizes(torch.tensor(sizes))), expected)
