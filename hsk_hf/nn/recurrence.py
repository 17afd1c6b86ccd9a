"""A bidirectional LSTM over packed items."""

import torch
from torch import Tensor, nn

from hsk_hf.nn.exporting import operator
from hsk_hf.nn.layout import Groups


class BiLSTM(nn.Module):
    """The backward half reads each group mirrored, so that padding always comes last."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, items: Tensor, groups: Groups) -> Tensor:
        """[items, inputs] to [items, 2 * width]."""
        weights: list[Tensor] = [*self.ahead.all_weights[0], *self.back.all_weights[0]]
        if torch.compiler.is_exporting():
            shape = items.shape[0], 2 * self.ahead.hidden_size
            return operator("BiLSTM", [items, *groups.graph_buckets, *weights], shape)
        learns = torch.is_grad_enabled() and (items.requires_grad or weights[0].requires_grad)
        if items.is_cpu and not learns:
            return _by_steps(items, groups, weights)
        mirror = groups.mirror
        back = _by_buckets(self.back, items.index_select(0, mirror), groups)
        return torch.cat([_by_buckets(self.ahead, items, groups), back.index_select(0, mirror)], -1)


def _by_steps(items: Tensor, groups: Groups, weights: list[Tensor]) -> Tensor:
    """Both directions at once, in place and without padding.

    On a CPU this is faster than the fused kernel, which needs padding, and
    rearranges its weights at each call.
    """
    (orders, sizes, slots), items = groups.steps, items.to(weights[0].dtype)
    width = weights[1].shape[1]
    gates, states = items.new_empty(len(items), 2, 4 * width), items.new_empty(len(items), 2, width)
    recurrences = []
    for side, order, own_gates, own_states in zip(
        (0, 4), orders, gates.unbind(1), states.unbind(1), strict=True
    ):
        reading, recurrent, bias, more_bias = weights[side : side + 4]
        torch.addmm(bias + more_bias, items.index_select(0, order), reading.T, out=own_gates)
        recurrences.append((own_gates.split(sizes), own_states.split(sizes), recurrent.T))
    steps = zip(*(one.split(sizes) for one in (gates, *gates.chunk(4, -1), states)), strict=True)
    cells = None
    for step, (whole, entering, keeping, new, leaving, state) in enumerate(steps):
        count = sizes[step]
        for own_gate, own_state, recurrent in recurrences if step else ():
            own_gate[step].addmm_(_first(own_state[step - 1], count), recurrent)
        new = new.tanh()
        whole.sigmoid_()
        new.mul_(entering)
        cells = new if cells is None else new.addcmul_(keeping, _first(cells, count))
        torch.mul(leaving, cells.tanh(), out=state)
    return states.view(-1, width).index_select(0, slots).view(-1, 2 * width)


def _first(rows: Tensor, count: int) -> Tensor:
    return rows if rows.shape[0] == count else rows[:count]


def _by_buckets(layer: nn.LSTM, items: Tensor, groups: Groups) -> Tensor:
    buckets, slots = groups.length_buckets
    padded = (items.index_select(0, rows.flatten()).unflatten(0, rows.shape) for rows, _ in buckets)
    return torch.cat([layer(one)[0].flatten(0, 1) for one in padded]).index_select(0, slots)
