"""Adversarial training, which keeps the network from overfitting to tokens that occur once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def worst_perturbation(
    model: Any, inputs: dict[str, Tensor], loss_of: Callable[[Tensor], Tensor], norm: float
) -> Tensor | None:
    """The change of each text's token vectors, of length `norm`, that most raises the loss.

    Pass the model without its DDP wrapper: no gradient of a weight is taken here.
    """
    if not norm:
        return None
    ids = inputs["input_ids"]
    probe = torch.zeros(*ids.shape, model.config.embedding_size, device=ids.device)
    # The pass that follows then drops the same tokens.
    with torch.random.fork_rng([ids.device] if ids.is_cuda else []):
        output = model(**inputs, perturbation=probe.requires_grad_(), output_importance=False)
        loss = loss_of(output.logits)
    (gradient,) = torch.autograd.grad(loss, probe)
    return gradient * (norm / gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12))
