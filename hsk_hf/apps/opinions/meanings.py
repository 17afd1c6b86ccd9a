"""Vectors of words and clauses: how alike two things are, and which aspect a clause is about."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.embedding import view_vectors, view_weights

ASPECT_WEIGHTS = Path(__file__).parents[2] / "weights" / "aspects.safetensors"
# Of the base's embeddings: floret's, its own, its own in context, sense and tone.
WORD_VIEWS, ASPECT_VIEWS = (1.0, 0.0, 0.0, 0.6, 0.0), (1.0, 0.5, 0.0, 1.0, 0.0)
INPUTS, HIDDEN, OUTPUTS, DROPOUT = 512, 256, 128, 0.4


def word_vectors(texts: Sequence[str], views: Sequence[float] = WORD_VIEWS) -> np.ndarray:
    """Return the base's embeddings, weighted and joined, with a length of one."""
    weights = view_weights(views)
    vectors = (view_vectors(texts) * weights)[:, weights > 0]
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


class AspectScorer(nn.Module):
    """Compares texts with aspects that are known only by a few words.

    It adds to the base's embedding a learned one, in which 면이 불었어요 is near to 음식 and 맛.
    """

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(INPUTS, OUTPUTS, bias=False)
        self.layers = nn.Sequential(
            nn.Linear(INPUTS, HIDDEN), nn.GELU(), nn.Dropout(DROPOUT), nn.Linear(HIDDEN, OUTPUTS)
        )
        self.scales = nn.Parameter(torch.tensor([0.5, 0.5]))  # Of the nearest word, and the mean.
        self.threshold = nn.Parameter(torch.tensor(0.3))

    def embed(self, vectors: Tensor) -> Tensor:
        inputs = functional.dropout(4 * vectors, DROPOUT, self.training)
        learned = self.project(inputs) + self.layers(inputs)
        return functional.normalize(torch.cat([vectors, learned], 1))

    def forward(self, texts: Tensor, aspects: Sequence[Tensor]) -> Tensor:
        """Return [texts, aspects + 1], the logits of each aspect and of none, from `embed`'s."""
        columns = [
            self.scales[0] * (texts @ words.T).amax(1)
            + self.scales[1] * (texts @ functional.normalize(words.mean(0), dim=0))
            for words in aspects
        ]
        return 10 * torch.stack([*columns, self.threshold.expand(len(texts))], 1)


def aspect_vectors(texts: Sequence[str]) -> Tensor:
    return _shipped().embed(torch.from_numpy(word_vectors(texts, ASPECT_VIEWS)))


def aspect_logits(texts: Sequence[str], aspects: Sequence[Tensor]) -> np.ndarray:
    """Return the scorer's logits, given the `aspect_vectors` of each aspect's words."""
    return _shipped()(aspect_vectors(texts), aspects).numpy()


@functools.cache
def _shipped() -> AspectScorer:
    with torch.random.fork_rng([]):
        scorer = AspectScorer()
    scorer.load_state_dict(load_file(ASPECT_WEIGHTS))
    return scorer.requires_grad_(False).eval()
