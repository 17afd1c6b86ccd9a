"""Vectors of whole texts, for search, clustering and finding near copies."""

import functools
from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from hsk_hf.config import TokenizerConfig
from hsk_hf.inference.running import best_device
from hsk_hf.nn.base import Base
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.heads.probe import TextVectors
from hsk_hf.saving.loading import BASE
from hsk_hf.standalone.chunks import document_chunks
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.tokens.batches import batches
from hsk_hf.tokens.encoding import TextEncoder
from hsk_hf.tokens.rows import PAD, UNK

# Of the base's views: floret's, its own, its own in context, sense and tone. A classifier needs
# tone in full, but then any two complaints are alike, whatever they are about.
VIEW_WEIGHTS = (1.0, 0.7, 0.0, 1.0, 0.3)
UNSPACED_SHARE = 0.6


@torch.inference_mode()
def embed(texts: str | Iterable[str]) -> np.ndarray:
    """Return [texts, 528], or one vector for one text. The dot product of two is their cosine.

    A text without a word gets zeros.
    """
    if isinstance(texts, str):
        return embed([texts])[0]
    base, encoder = _shipped()
    device = base.table.keys.device
    weights = torch.tensor(VIEW_WEIGHTS).repeat_interleave(torch.tensor(base.widths))
    parts = [torch.zeros(0, int(weights.count_nonzero()))]
    for chunk in document_chunks(texts):
        found = torch.empty(len(chunk), len(weights))
        for rows, inputs in batches(encoder.encode([unanalyzed(one.text) for one in chunk])):
            moved = {name: one.to(device) for name, one in inputs.items()}
            batch = Batch(inputs["input_ids"].shape[1], **moved, lead_boost=None)
            texts_of = batch.layout.text_eojeols
            views, _ = base(batch.letters, texts_of, batch.sentences, UNSPACED_SHARE)
            found[rows] = TextVectors(views, batch.layout).directions.cpu()
        parts.append(functional.normalize((found * weights)[:, weights > 0]))
    return torch.cat(parts).numpy()


@functools.cache
def _shipped() -> tuple[Base, TextEncoder]:
    """The base reads letters alone, so it needs no vocabulary."""
    encoder = TextEncoder(TokenizerConfig(analyzes=False), f"{PAD}\n{UNK}\n")
    with torch.inference_mode(False):
        return BASE.load().to(best_device()), encoder
