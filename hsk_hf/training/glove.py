"""GloVe vectors (Pennington, Socher and Manning 2014), trained on the user's corpus."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hsk_hf.model.backbones import VECTOR_SCALE
from hsk_hf.text.display import progress

WINDOW = 8
STEPS = 40
LEARNING_RATE = 0.1
# Counts above this weigh no more. GloVe's 100 suits corpora a thousand times larger.
SATURATION = 10.0
CHUNK_TEXTS = 20_000


def cooccurrences(texts: Sequence[np.ndarray], size: int) -> sparse.csr_array:
    """Return the symmetric co-occurrence counts within `WINDOW`, weighted by 1 / distance."""
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for first in range(0, len(texts), CHUNK_TEXTS):
        chunk = texts[first : first + CHUNK_TEXTS]
        ids = np.concatenate(chunk)
        text = np.repeat(np.arange(len(chunk)), [len(tokens) for tokens in chunk])
        for distance in range(1, WINDOW + 1):
            together = text[distance:] == text[:-distance]
            pairs = ids[distance:][together], ids[:-distance][together]
            weights = np.full(together.sum(), 1 / distance, np.float32)
            counts += sparse.csr_array((weights, pairs), shape=counts.shape)
    return (counts + counts.T).tocsr()


def train_glove(texts: Sequence[np.ndarray], size: int, width: int, seed: int) -> Tensor:
    """Return [size, width]. Every step uses all pairs, through two sparse products."""
    counts = cooccurrences(texts, size)
    if not counts.nnz:
        return torch.zeros(size, width)
    weights, wanted = np.minimum(counts.data / SATURATION, 1) ** 0.75, np.log(counts.data)
    generator = torch.Generator().manual_seed(seed)
    # Two more columns hold the biases: each side's own, and a 1 to meet the other side's.
    vectors = (torch.rand(2, size, width + 2, generator=generator) - 0.5) / width
    words, contexts = vectors
    optimizer = torch.optim.Adagrad([vectors], LEARNING_RATE, initial_accumulator_value=1.0)
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls its sparse tensors beta.
        pattern = torch.sparse_csr_tensor(counts.indptr, counts.indices, wanted, counts.shape)
    for _ in progress("GloVe", range(STEPS), "step"):
        words[:, -1] = contexts[:, -2] = 1
        errors = torch.sparse.sampled_addmm(pattern, words, contexts.T, beta=-1).values()
        counts.data = weights * errors.numpy()
        gradients = counts @ contexts.numpy(), counts.T @ words.numpy()
        vectors.grad = torch.from_numpy(np.stack(gradients))
        optimizer.step()
    summed = (words + contexts)[:, :width]
    summed -= summed.mean(0)
    return VECTOR_SCALE * summed / summed.std()
