"""Choose the rows to label next: uncertain ones, spread over the kinds of text (Zhdanov 2019)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from hsk_hf.embedding import embed
from hsk_hf.inference import classify, outputs_in_chunks
from hsk_hf.io.writers.json_lines import with_cells
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.copies import copy_groups
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer

# This many of the most uncertain rows are clustered for each one that is wanted.
CANDIDATES = 20


def suggest(
    model: Classifier, tokenizer: Tokenizer, pool: list[Document], count: int, guesses: bool = True
) -> Iterator[Document]:
    """The most uncertain come first. `row` counts the pool's rows from 1. No text comes twice.

    Without `guesses` the model only cuts the phrases, and the rows stand for the kinds of text.
    """
    _, firsts = np.unique(copy_groups(document.text for document in pool), return_index=True)
    rows = np.array([row for row in firsts if pool[row].text.strip()], int)
    if len(rows) > count:
        texts = [pool[row].text for row in rows]
        rows = rows[_choose(model, tokenizer, texts, count) if guesses else _typical(texts, count)]
    for row in rows.tolist():
        pool[row].cells = with_cells({"row": row + 1}, pool[row].cells)
    found = classify(model, tokenizer, (pool[row] for row in rows))
    return found if guesses else map(_without_answer, found)


def _without_answer(one: Document) -> Document:
    phrases = [replace(phrase, importance=0.0) for phrase in one.phrases]
    return Document(one.text, "", phrases=phrases, cells=one.cells, text_column=one.text_column)


def _typical(texts: list[str], count: int) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(texts))[: CANDIDATES * count]
    vectors = torch.from_numpy(embed([texts[row] for row in rows]))
    return rows[sorted(_representatives(vectors, torch.ones(len(rows)), count))]


def _choose(model: Classifier, tokenizer: Tokenizer, texts: list[str], count: int) -> np.ndarray:
    rows, uncertainty, vectors = torch.zeros(0, dtype=torch.long), torch.zeros(0), torch.zeros(0)
    done = 0
    for found in outputs_in_chunks(model, tokenizer, texts):
        rows = torch.cat([rows, torch.arange(done, done := done + len(found.logits))])
        uncertainty = torch.cat(
            [uncertainty, model.task.uncertainty(found.logits, model.config).float()]
        )
        vectors = torch.cat([vectors, found.text_vectors])
        kept = uncertainty.argsort(descending=True, stable=True)[: CANDIDATES * count]
        rows, uncertainty, vectors = rows[kept], uncertainty[kept], vectors[kept]
    return rows[sorted(_representatives(vectors, uncertainty, count))].numpy()


def _representatives(vectors: Tensor, uncertainty: Tensor, count: int) -> set[int]:
    """The row nearest to the centre of each cluster, in which the uncertain rows weigh more."""
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0)
    distances = clusters.fit_transform(vectors.numpy(), sample_weight=uncertainty.numpy() + 1e-3)
    chosen: set[int] = set()
    for to_centre in distances.T:
        to_centre[list(chosen)] = np.inf
        chosen.add(int(to_centre.argmin()))
    return chosen
