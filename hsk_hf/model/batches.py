"""The tokenizer's output without its padding, as every layer reads it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from propcache import cached_property
from torch import Tensor

from hsk_hf.errors import InputError
from hsk_hf.model.ngrams import present
from hsk_hf.model.packing import Groups, Layout, Letters
from hsk_hf.text.encoding import COLUMNS, ROW_WIDTH, Encoded, by_input, length_batches
from hsk_hf.text.morphology import BOUND, ENDING, HEAD, Ending

# The parser reads a longer sentence in pieces.
MAX_SENTENCE_WORDS = 80


class Batch:
    def __init__(
        self,
        window_size: int,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        tag_ids: Tensor | None,
        eojeol_ends: Tensor | None,
        char_ids: Tensor | None,
        morphology: Tensor | None,
        frozen_states: Tensor | None = None,
        *,
        lead_boost: float | None = 0,
    ) -> None:
        if tag_ids is None or eojeol_ends is None or char_ids is None or morphology is None:
            raise InputError(
                "HS-K needs all that HSKTokenizer returns: call model(**inputs). Tools that pass "
                "only input_ids, such as transformers-interpret, cannot use it; SHAP can"
            )
        mask = input_ids.bool() if attention_mask is None else attention_mask  # Padding is piece 0.
        layout = Layout(mask, eojeol_ends, morphology[..., ENDING], window_size, lead_boost)
        self.layout = layout
        self.input_ids, self.tag_ids = layout.pack(input_ids), layout.pack(tag_ids)
        self.char_ids = layout.pack(char_ids)
        self.morphology = layout.pack(morphology).index_select(0, layout.eojeols.last)  # By eojeol.
        self.frozen_states = frozen_states

    @classmethod
    def unwindowed(cls, inputs: dict[str, Tensor], lead_boost: float | None = None) -> "Batch":
        """For the parts that read no windows: the base, the parser and the lexicon."""
        return cls(inputs["input_ids"].shape[1], **inputs, lead_boost=lead_boost)

    @cached_property
    def spelling(self) -> tuple[Tensor, Tensor]:
        """All letters in order, and the token of each."""
        written = self.char_ids * self.layout.pack(self.layout.visible).unsqueeze(1)
        points, tokens, _ = present(written)
        return points.long(), tokens

    @cached_property
    def letters(self) -> Letters:
        (points, tokens), eojeols = self.spelling, self.layout.eojeols
        return Letters(points, eojeols.index.index_select(0, tokens), eojeols.count)

    @cached_property
    def sentence_ends(self) -> Tensor:
        return (self.morphology[:, ENDING] == Ending.SENTENCE) | self.layout.text_eojeols.ends

    @cached_property
    def is_bound(self) -> Tensor:
        """Whether each eojeol makes one predicate with the next."""
        return self.morphology[:, HEAD] >= BOUND

    @cached_property
    def units(self) -> Groups:
        """Eojeols by what is kept or dropped as one: a predicate with its negator, or one word."""
        return Groups(~self.is_bound | self.layout.text_eojeols.ends)

    @cached_property
    def sentences(self) -> Groups:
        """Eojeols by sentence."""
        whole = Groups(self.sentence_ends)
        if not torch.compiler.is_exporting() and whole.width <= MAX_SENTENCE_WORDS:
            texts = self.layout.text_eojeols
            return texts if texts.count == whole.count else whole
        return Groups(whole.ends | (whole.offset % MAX_SENTENCE_WORDS == MAX_SENTENCE_WORDS - 1))


BATCH_TOKENS = 8192
# [eojeols, size], without padding: what the frozen layers and the prior give, if that is known.
FROZEN_STATES = "frozen_states"

# What the tokenizer returns for one text; in training also `labels` and `teacher_logits`.
Example = Mapping[str, Any]


def collate(examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    """Pad on the right. Takes arrays, and the lists that a mapped `datasets.Dataset` holds."""
    lengths = [len(example["input_ids"]) for example in examples]
    batch = by_input(np.zeros((len(examples), max(*lengths, 1), ROW_WIDTH), np.int32))
    for row, (example, length) in enumerate(zip(examples, lengths, strict=True)):
        for name in COLUMNS if length else ():
            batch[name][row, :length] = example[name]
    if all(FROZEN_STATES in example for example in examples):
        batch[FROZEN_STATES] = np.concatenate([example[FROZEN_STATES] for example in examples])
    for name, source in (("labels", "label"), ("labels", "labels"), ("teacher_logits",) * 2):
        if all(source in example for example in examples):
            batch[name] = np.array([example[source] for example in examples])
            if batch[name].dtype == np.float64 and torch.backends.mps.is_available():
                batch[name] = batch[name].astype(np.float32)  # MPS has no float64.
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in batch.items()}


def batches(
    examples: Sequence[Example], tokens: int = BATCH_TOKENS, device: torch.device | None = None
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Yield row numbers and model inputs, shortest texts first, about `tokens` at a time."""
    known = getattr(examples, "lengths", None)  # Examples on disk need not be read for that.
    lengths = [len(row["input_ids"]) for row in examples] if known is None else known.tolist()
    for rows in length_batches(lengths, tokens):
        if isinstance(examples, Encoded):
            batch = {name: torch.from_numpy(array) for name, array in examples.pad(rows).items()}
        else:
            batch = collate([examples[row] for row in rows])
        yield rows, {x: batch[x].to(device) for x in (*COLUMNS, FROZEN_STATES) if x in batch}


# A narrower model spends its time outside matrix products, and would only pay for the casts.
MIN_WIDTH = 256


def prefers_bf16(hidden_size: int, device: torch.device) -> bool:
    return hidden_size >= MIN_WIDTH and has_bf16(device)


def has_bf16(device: torch.device) -> bool:
    """In hardware. PyTorch can emulate it anywhere, but slowly."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(map(features.get, ("avx512_bf16", "amx_bf16")))
