"""Encoded texts, and padded batches of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from hsk_hf.tokens.rows import COLUMNS, ROW_WIDTH, Encoded, by_input, length_batches

BATCH_TOKENS = 8192
PRIOR_LOGITS = "prior_logits"

# What the tokenizer returns for one text; in training also `labels` and `teacher_logits`.
Example = Mapping[str, Any]


def collate(examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    """Pad on the right. Takes arrays, and the lists that a mapped `datasets.Dataset` holds."""
    lengths = [len(example["input_ids"]) for example in examples]
    batch = by_input(np.zeros((len(examples), max(*lengths, 1), ROW_WIDTH), np.int32))
    for row, (example, length) in enumerate(zip(examples, lengths, strict=True)):
        for name in COLUMNS if length else ():
            batch[name][row, :length] = example[name]
    if all(PRIOR_LOGITS in example for example in examples):
        batch[PRIOR_LOGITS] = np.zeros(batch["input_ids"].shape, np.float32)
        for padded, example in zip(batch[PRIOR_LOGITS], examples, strict=True):
            padded[: len(example[PRIOR_LOGITS])] = example[PRIOR_LOGITS]
    for name, source in (("labels", "label"), ("labels", "labels"), ("teacher_logits",) * 2):
        if all(source in example for example in examples):
            batch[name] = np.array([example[source] for example in examples])
    return {name: torch.from_numpy(np.ascontiguousarray(one)) for name, one in batch.items()}


def lengths_of(examples: Sequence[Example]) -> list[int]:
    """Examples on disk know theirs without being read."""
    known = getattr(examples, "lengths", None)
    return [len(one["input_ids"]) for one in examples] if known is None else known.tolist()


def batches(
    examples: Sequence[Example], tokens: int = BATCH_TOKENS, device: torch.device | None = None
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Yield row numbers and model inputs, shortest texts first, about `tokens` at a time."""
    for rows in length_batches(lengths_of(examples), tokens):
        if isinstance(examples, Encoded):
            batch = {name: torch.from_numpy(one) for name, one in examples.pad(rows).items()}
        else:
            batch = collate([examples[row] for row in rows])
        yield rows, {x: batch[x].to(device) for x in (*COLUMNS, PRIOR_LOGITS) if x in batch}
