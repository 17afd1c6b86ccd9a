"""The plain training loop, for the models that are no classifiers: the base and the parser."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

WARM_UP = 0.03
MAX_GRADIENT = 2.0


def optimize(
    loss: nn.Module,
    optimizer: torch.optim.Optimizer,
    batch_at: Callable[[int], Any],
    steps: range,
    *,
    resumed: dict[str, Any] | None = None,
    clipped: Sequence[Tensor] = (),
    accelerator: Accelerator | None = None,
) -> Iterator[tuple[int, float]]:
    """Train a module that maps a batch to its loss, and yield each step's number and loss.

    The rate rises briefly and then falls to zero. `resumed` is what `state_of` returned. The
    gradient of the weights `clipped` is limited in its norm.
    """
    rates, first = [group["lr"] for group in optimizer.param_groups], steps.start
    if resumed is not None:
        loss.load_state_dict(resumed["module"])
        optimizer.load_state_dict(resumed["optimizer"])
        first = resumed["step"]
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["initial_lr"] = rate
    schedule = get_linear_schedule_with_warmup(
        optimizer, int(WARM_UP * len(steps)), len(steps), first - steps.start - 1
    )
    if accelerator is not None:
        loss, optimizer = accelerator.prepare(loss, optimizer)
    loss.train()
    for step in range(first, steps.stop):
        value = loss(batch_at(step))
        value.backward() if accelerator is None else accelerator.backward(value)
        if clipped:
            nn.utils.clip_grad_norm_(clipped, MAX_GRADIENT)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        yield step + 1, value.item()
    loss.eval()


def state_of(loss: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> dict[str, Any]:
    return {"step": step, "module": loss.state_dict(), "optimizer": optimizer.state_dict()}
