"""A bidirectional LSTM over packed items."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hsk_hf.nn.layout import Groups

# From here on, the fused kernel saves more than its padding and its rearranged weights cost.
MIN_FUSED_ITEMS = 400


def lstm(padded: Tensor, weights: list[Tensor]) -> Tensor:
    """One direction of one layer over [groups, width, inputs], with the weights of `nn.LSTM`."""
    start = padded.new_zeros(1, padded.shape[0], weights[1].shape[1])
    return torch.lstm(padded, (start, start), weights, True, 1, 0.0, False, False, True)[0]


def _empty_states(padded: Tensor, weights: list[Tensor]) -> Tensor:
    return padded.new_empty(*padded.shape[:2], weights[1].shape[1])


# As an operator of its own, the loop can go into an exported graph.
_lstm_operator = torch.library.custom_op("hsk::lstm", lstm, mutates_args=())
_lstm_operator.register_fake(_empty_states)


class BiLSTM(nn.Module):
    """The backward half reads each group mirrored, so that padding always comes last."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, items: Tensor, groups: Groups) -> Tensor:
        """[items, inputs] to [items, 2 * width]."""
        mirror, run = groups.mirror, _by_steps
        if self.training or torch.compiler.is_exporting() or len(items) >= MIN_FUSED_ITEMS:
            run = _by_buckets
        back = run(self.back, items.index_select(0, mirror), groups).index_select(0, mirror)
        return torch.cat([run(self.ahead, items, groups), back], -1)


def _by_steps(layer: nn.LSTM, items: Tensor, groups: Groups) -> Tensor:
    """Without padding, and without the fused kernel that rearranges its weights at each call."""
    order, sizes, back = groups.steps
    return layer(PackedSequence(items.index_select(0, order), sizes))[0].data.index_select(0, back)


def _by_buckets(layer: nn.LSTM, items: Tensor, groups: Groups) -> Tensor:
    buckets, slots = groups.length_buckets
    states = []
    for members, _ in buckets:
        padded = items.index_select(0, members.flatten()).unflatten(0, members.shape)
        if torch.compiler.is_exporting():
            states.append(_lstm_operator(padded, list(layer.parameters())).flatten(0, 1))
        else:
            states.append(layer(padded)[0].flatten(0, 1))
    return torch.cat(states).index_select(0, slots)
