"""Encoded texts, and padded batches of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from hsk_hf.tokens.wordpiece import COLUMNS

# The label of a row that has none, as PyTorch's losses expect it.
NO_LABEL = -100
BATCH_TOKENS = 4096

# What the tokenizer returns for one text; in training also `labels` and `teacher_logits`.
Example = Mapping[str, Any]


def collate(examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    """Pad on the right. Takes arrays, and the lists that a mapped `datasets.Dataset` holds."""
    length = max(len(example["input_ids"]) for example in examples)
    batch = {}
    for name in COLUMNS:
        shape = np.shape(examples[0][name])[1:]
        batch[name] = np.zeros((len(examples), length, *shape), np.int32)
        for row, example in zip(batch[name], examples, strict=True):
            row[: len(example[name])] = example[name]
    for name, source in (("labels", "label"), ("labels", "labels"), ("teacher_logits",) * 2):
        if all(source in example for example in examples):
            batch[name] = np.array([example[source] for example in examples])
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def batches(
    examples: Sequence[Example], tokens: int = BATCH_TOKENS
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Yield row numbers and model inputs, shortest texts first, about `tokens` at a time."""
    lengths = [len(example["input_ids"]) for example in examples]
    order = sorted(range(len(examples)), key=lengths.__getitem__)
    rows: list[int] = []
    for row, following in zip(order, [*order[1:], None], strict=False):
        rows.append(row)
        if following is None or (len(rows) + 1) * lengths[following] > tokens:
            batch = collate([examples[row] for row in rows])
            yield rows, {name: batch[name] for name in COLUMNS}
            rows = []
