"""A bidirectional LSTM over packed items."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hsk_hf.model.packing import Groups
from hsk_hf.model.quantization import Quantizable, prepared, product_in_8_bits

_tensor = torch.from_numpy


class BiLSTM(Quantizable):
    """The backward half reads each group mirrored, so that padding always comes last."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, items: Tensor, groups: Groups) -> Tensor:
        """[items, inputs] to [items, 2 * width]."""
        weights: list[Tensor] = [*self.ahead.all_weights[0], *self.back.all_weights[0]]
        learns = torch.is_grad_enabled() and (items.requires_grad or weights[0].requires_grad)
        if items.is_cpu and not learns:
            if self.takes_8_bits(items):
                products = prepared(self, _in_8_bits, weights, self.input_range or 0)
            else:
                products = prepared(self, _in_32_bits, weights)
            return _by_steps(items.float(), groups, products).to(weights[0].dtype)
        mirror = groups.mirror
        back = _by_buckets(self.back, items.index_select(0, mirror), groups)
        return torch.cat([_by_buckets(self.ahead, items, groups), back.index_select(0, mirror)], -1)


def _by_buckets(layer: nn.LSTM, items: Tensor, groups: Groups) -> Tensor:
    buckets, slots = groups.length_buckets
    padded = (items.index_select(0, rows.flatten()).unflatten(0, rows.shape) for rows, _ in buckets)
    return torch.cat([layer(bucket)[0].flatten(0, 1) for bucket in padded]).index_select(0, slots)


class Products(NamedTuple):
    """An LSTM's two matrix products, each for both directions."""

    read: Callable[[Tensor], np.ndarray]  # From inputs to the gates' logits, [2, items, 4 * width].
    add_recurrent: Callable[[np.ndarray, np.ndarray], object]  # To a step's logits, from states.


def _scaled(weights: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """Return both directions' input weights, recurrent weights and bias, scaled for `_by_steps`."""
    weight_ih, weight_hh, *biases = (
        torch.stack(weights[at::4]).detach().float() for at in range(4)
    )
    scale = torch.tensor([1.0, 1, 2, 1]).repeat_interleave(weight_hh.shape[2])
    return weight_ih * scale[:, None], 2 * weight_hh * scale[:, None], sum(biases) * scale


def _in_32_bits(*weights: Tensor) -> Products:
    weight_ih, weight_hh, bias = _scaled(weights)
    weight_ih, weight_hh, bias = weight_ih.mT.contiguous(), weight_hh.mT.contiguous(), bias[:, None]

    def read(inputs: Tensor) -> np.ndarray:
        logits = inputs.new_empty(2, inputs.shape[1], bias.shape[2])  # Autocast leaves `out` alone.
        return torch.baddbmm(bias, inputs, weight_ih, out=logits).numpy()

    return Products(
        read, lambda logits, states: _tensor(logits).baddbmm_(_tensor(states), weight_hh)
    )


def _in_8_bits(input_range: float, *weights: Tensor) -> Products:
    weight_ih, weight_hh, biases = _scaled(weights)
    reads = [product_in_8_bits(input_range, *pair) for pair in zip(weight_ih, biases, strict=True)]
    recurrents = [product_in_8_bits(0.5, weight) for weight in weight_hh]

    def read(inputs: Tensor) -> np.ndarray:
        return np.stack([product(x).numpy() for product, x in zip(reads, inputs, strict=True)])

    def add_recurrent(logits: np.ndarray, states: np.ndarray) -> None:
        for side, product in enumerate(recurrents):
            logits[side] += product(_tensor(states[side])).numpy()

    return Products(read, add_recurrent)


def _by_steps(items: Tensor, groups: Groups, products: Products) -> Tensor:
    """Run both directions at once, in place and without padding.

    On a CPU this is faster than the fused kernel, which needs padding, and rearranges its weights
    at each call. A sigmoid costs a third of a tanh, and tanh(x) = 2 (sigmoid(2x) - 1/2), so the
    cells and the states are kept at half their size. Numpy slices and adds with less overhead.
    """
    order, edges, slots = groups.steps
    all_gates = products.read(items.index_select(0, order).view(2, items.shape[0], -1))
    width = all_gates.shape[2] // 4
    states = np.empty((2, len(items), width), np.float32)
    cells, state = np.zeros((2, edges[1], width), np.float32), states
    for start, stop in itertools.pairwise(edges):
        gates, cells = all_gates[:, start:stop], cells[:, : stop - start]
        if start:
            products.add_recurrent(gates, state[:, : stop - start])
        _tensor(gates).sigmoid_()
        entering, keeping, new, leaving = gates.reshape(2, -1, 4, width).transpose(2, 0, 1, 3)
        cells *= keeping
        cells += (new - 0.5) * entering
        state = np.multiply(cells, 4, out=states[:, start:stop])
        _tensor(state).sigmoid_()
        state -= 0.5
        state *= leaving
    states *= 2
    return _tensor(states.reshape(-1, width)).index_select(0, slots).view(-1, 2 * width)
