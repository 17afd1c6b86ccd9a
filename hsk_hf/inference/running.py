"""Run a classifier over encoded texts."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from hsk_hf.models.classifier import Classifier
from hsk_hf.nn.precision import prefers_bf16
from hsk_hf.tokens.batches import Example, batches


def run(
    model: Classifier, examples: Sequence[Example], **how: Any
) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """Yield row numbers, and what `Classifier.answer` gives for them, on the CPU."""
    if model.training:
        model.eval()
    device = model.logit_bias.device
    half = prefers_bf16(model.config.hidden_size, device)
    for rows, batch in batches(examples):
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=half):
            found = model.answer({name: one.to(device) for name, one in batch.items()}, **how)
        yield rows, {name: values.cpu() for name, values in found.items()}


def measure(model: Classifier, examples: Sequence[Example]) -> dict[str, Tensor]:
    """Each text's `logits`, `text_vectors` and number of `phrases`, in the texts' order."""
    measured: dict[str, Tensor] = {}
    for rows, found in run(model, examples, explain=False):
        found["phrases"], found["text_vectors"] = (
            found["phrase_ends"].sum(1),
            found["text_vectors"].float(),
        )
        for name in ("logits", "text_vectors", "phrases"):
            if name not in measured:
                measured[name] = torch.empty(
                    len(examples), *found[name].shape[1:], dtype=found[name].dtype
                )
            measured[name][rows] = found[name]
    return measured


def predict_logits(model: Classifier, examples: Sequence[Example]) -> Tensor:
    if not examples:
        return torch.zeros(0, model.config.num_labels)
    return measure(model, examples)["logits"]
