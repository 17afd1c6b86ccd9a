"""Vectors of whole texts, for search, clustering and finding near copies."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.config import TokenizerConfig
from hsk_hf.cores import side_by_side
from hsk_hf.inference import best_device
from hsk_hf.model.base import Base
from hsk_hf.model.batches import Batch, batches
from hsk_hf.model.heads import TextVectors
from hsk_hf.presets import UNSPACED_SHARE
from hsk_hf.saving.loading import BASE
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.document import Document, document_chunks
from hsk_hf.text.encoding import PAD, UNK
from hsk_hf.text.tokenizer import TextEncoder

# Of the base's views: floret's, its own, its own in context, sense and tone. A classifier needs
# tone in full, but then any two complaints are alike, whatever they are about.
VIEW_WEIGHTS = (1.0, 0.7, 0.0, 1.0, 0.3)


def embed(texts: str | Iterable[str]) -> np.ndarray:
    """Return [texts, 528], or one vector for one text. The dot product of two is their cosine.

    A text without a word gets zeros.
    """
    if isinstance(texts, str):
        return embed([texts])[0]
    weights = torch.from_numpy(view_weights(VIEW_WEIGHTS))
    parts = [
        functional.normalize((found * weights)[:, weights > 0]) for found in _directions(texts)
    ]
    return torch.cat([torch.zeros(0, int(weights.count_nonzero())), *parts]).numpy()


def view_vectors(texts: Iterable[str]) -> np.ndarray:
    """Return all of the base's views of each text, each of length one, as a probe reads them."""
    return torch.cat([torch.zeros(0, sum(_shipped()[0].widths)), *_directions(texts)]).numpy()


def view_weights(weights: Sequence[float]) -> np.ndarray:
    """From a weight for each view to one for each of its columns."""
    return np.repeat(np.array(weights, np.float32), _shipped()[0].widths)


def _directions(texts: Iterable[str]) -> Iterator[Tensor]:
    base, encoder = _shipped()

    @torch.inference_mode()
    def read(chunk: list[Document]) -> Tensor:
        found = torch.empty(len(chunk), sum(base.widths))
        encoded = encoder.encode([unanalyzed(one.text) for one in chunk])
        for rows, inputs in batches(encoded, device=base.table.keys.device):
            batch = Batch.unwindowed(inputs)
            texts_of = batch.layout.text_eojeols
            views, _ = base(batch.letters, texts_of, batch.sentences, UNSPACED_SHARE)
            found[rows] = TextVectors(views, batch.layout).directions.cpu()
        return found

    return side_by_side(read, document_chunks(texts), base.shape["width"])


@functools.cache
def _shipped() -> tuple[Base, TextEncoder]:
    """The base reads letters alone, so it needs no vocabulary."""
    encoder = TextEncoder(TokenizerConfig(analyzes=False), f"{PAD}\n{UNK}\n")
    with torch.inference_mode(False):
        return BASE.load().to(best_device()), encoder
