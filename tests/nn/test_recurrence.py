import pytest
import torch

from hsk_hf.nn.layout import Groups
from hsk_hf.nn.recurrence import MIN_FUSED_ITEMS, BiLSTM


@pytest.mark.parametrize("longest", [70, MIN_FUSED_ITEMS])
@pytest.mark.parametrize("training", [False, True])
@torch.no_grad()
def test_each_group_is_read_as_if_it_were_alone(training, longest):
    torch.manual_seed(0)
    sizes, layer = [3, 1, longest, 3, 5], BiLSTM(6, 4).train(training)
    items = torch.randn(sum(sizes), 6)
    alone = [
        torch.cat([layer.ahead(one)[0], layer.back(one.flip(0))[0].flip(0)], -1)
        for one in items.split(sizes)
    ]
    torch.testing.assert_close(layer(items, Groups.of_sizes(torch.tensor(sizes))), torch.cat(alone))
