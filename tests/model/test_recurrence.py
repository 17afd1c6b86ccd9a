import pytest
import torch

from hsk_hf.model.packing import Groups
from hsk_hf.model.recurrence import BiLSTM


@pytest.mark.parametrize("sizes", [[1], [7], [3, 1, 70, 3, 5], [3, 1, 400, 3, 5]])
@pytest.mark.parametrize("learning", [False, True])
def test_each_group_is_read_as_if_it_were_alone(learning, sizes):
    torch.manual_seed(0)
    layer, items = BiLSTM(6, 4).requires_grad_(learning), torch.randn(sum(sizes), 6)
    alone = [
        torch.cat([layer.ahead(one)[0], layer.back(one.flip(0))[0].flip(0)], -1)
        for one in items.split(sizes)
    ]
    torch.testing.assert_close(layer(items, Groups.of_sizes(torch.tensor(sizes))), torch.cat(alone))
