import pytest
import torch

from hsk_hf.nn.layout import Groups
from hsk_hf.nn.recurrence import BiLSTM


@pytest.mark.parametrize("training", [False, True])
@torch.no_grad()
def test_each_group_is_read_as_if_it_were_alone(training):
    torch.manual_seed(0)
    sizes, layer = [3, 1, 70, 3, 5], BiLSTM(6, 4).train(training)
    items = torch.randn(sum(sizes), 6)
    alone = [
        torch.cat([layer.ahead(one)[0], layer.back(one.flip(0))[0].flip(0)], -1)
        for one in items.split(sizes)
    ]
    torch.testing.assert_close(layer(items, Groups.of_sizes(torch.tensor(sizes))), torch.cat(alone))
