"""What the stages share: a table that learns, and a loop that resumes."""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.batches import has_bf16
from hsk_hf.model.ngrams import Lookups, find_rows
from hsk_hf.model.optimization import optimize, state_of
from hsk_hf.model.packing import sum_bags

logger = logging.getLogger(__name__)

SAVE_STEPS = 250


class LearningTable(nn.Module):
    """Stands in for a `LetterTable` of one view.

    A step touches few of its rows, so it updates those itself, by Adagrad, as their gradient
    arrives. An optimiser would pass over all of them.
    """

    keys: Tensor
    vectors: Tensor
    squares: Tensor

    def __init__(self, keys: Tensor, vectors: Tensor, rate: float, dropout: float = 0) -> None:
        super().__init__()
        self.rate, self.dropout = rate, dropout
        self.register_buffer("keys", keys)
        self.register_buffer("vectors", vectors.clone())
        self.register_buffer("squares", torch.zeros(len(keys)))

    def forward(self, runs: Lookups) -> list[Tensor]:
        rows, found = find_rows(self.keys, runs.keys)
        distinct, rows = rows.unique(return_inverse=True)
        vectors = self.vectors[distinct]
        weights = torch.ones(len(rows)) if runs.weights is None else runs.weights[found]
        if torch.is_grad_enabled():
            vectors.requires_grad_().register_hook(functools.partial(self._step, distinct))
            weights = functional.dropout(weights, self.dropout)
        return [sum_bags(vectors, rows, runs.eojeols[found], runs.words, weights)]

    def _step(self, rows: Tensor, gradient: Tensor) -> None:
        squares = gradient.square().mean(1)
        self.squares[rows] += squares
        # A row's first steps are short if its gradient is small beside the others'.
        scales = (self.squares[rows] + squares.median() + 1e-20).rsqrt()
        self.vectors[rows] -= self.rate * gradient * scales[:, None]


def train(
    loss: nn.Module,
    optimizer: torch.optim.Optimizer,
    batch_at: Callable[[int], Any],
    steps: int,
    state: Path | None,
) -> None:
    """Save the progress in `state`, and go on from there. A finished stage is only loaded."""
    precision = "bf16" if has_bf16(torch.device("cpu")) else "no"
    weights: Sequence[Tensor] = [x for group in optimizer.param_groups for x in group["params"]]
    losses = []
    for step, value in optimize(
        loss,
        optimizer,
        batch_at,
        range(steps),
        resumed=torch.load(state) if state and state.exists() else None,
        clipped=weights,
        accelerator=Accelerator(cpu=True, mixed_precision=precision),
    ):
        losses.append(value)
        if step % SAVE_STEPS == 0 or step == steps:
            logger.info("step %d of %d: loss %.3f", step, steps, np.mean(losses))
            losses.clear()
            if state:
                torch.save(state_of(loss, optimizer, step), unfinished := state.with_suffix(".new"))
                unfinished.rename(state)
