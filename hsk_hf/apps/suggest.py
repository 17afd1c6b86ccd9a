"""Choose the rows to label next: uncertain ones, spread over the kinds of text (Zhdanov 2019)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from hsk_hf.embedding import embed
from hsk_hf.inference import classify, outputs_in_chunks
from hsk_hf.io.writers.tables import with_cells
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer
from hsk_hf.text.words import copy_groups

# This many of the most uncertain rows are clustered for each one that is wanted.
CANDIDATES = 20


def suggest(
    model: Classifier,
    tokenizer: Tokenizer,
    pool: list[Document],
    count: int,
    guesses: bool = True,
    at_random: bool = False,
) -> Iterator[Document]:
    """Return up to `count` different texts, the most uncertain first, with their `row` from 1.

    Without `guesses` the model only cuts the phrases, and each row stands for a kind of text.
    `at_random` gives a sample of the rows instead, in which a text may recur as in the file. Any
    first part of it is a random sample too.
    """
    _, firsts = np.unique(copy_groups(document.text for document in pool), return_index=True)
    drawn = np.random.default_rng(0).permutation(len(pool)) if at_random else firsts
    rows = np.array([row for row in drawn if pool[row].text.strip()], int)
    if at_random:
        rows = rows[:count]
    elif len(rows) > count:
        texts = [pool[row].text for row in rows]
        rows = rows[_choose(model, tokenizer, texts, count) if guesses else _typical(texts, count)]
    for row in rows.tolist():
        pool[row].cells = with_cells({"row": row + 1}, pool[row].cells)
    answers = classify(model, tokenizer, (pool[row] for row in rows))
    return answers if guesses else map(_without_answer, answers)


def _without_answer(row: Document) -> Document:
    phrases = [replace(phrase, importance=0.0) for phrase in row.phrases]
    return Document(row.text, "", phrases=phrases, cells=row.cells, text_column=row.text_column)


def _typical(texts: list[str], count: int) -> np.ndarray:
    """Return the indices of texts that stand for the clusters of a random sample."""
    rows = np.random.default_rng(0).permutation(len(texts))[: CANDIDATES * count]
    vectors = torch.from_numpy(embed([texts[row] for row in rows]))
    return rows[sorted(_representatives(vectors, torch.ones(len(rows)), count))]


def _choose(model: Classifier, tokenizer: Tokenizer, texts: list[str], count: int) -> np.ndarray:
    """Return the indices of texts that stand for the clusters of the most uncertain ones."""
    rows, uncertainty, vectors = torch.zeros(0, dtype=torch.long), torch.zeros(0), torch.zeros(0)
    done = 0
    for outputs in outputs_in_chunks(model, tokenizer, texts):
        rows = torch.cat([rows, torch.arange(done, done := done + len(outputs.logits))])
        uncertainty = torch.cat(
            [uncertainty, model.task.uncertainty(outputs.logits, model.config).float()]
        )
        vectors = torch.cat([vectors, outputs.text_vectors])
        kept = uncertainty.argsort(descending=True, stable=True)[: CANDIDATES * count]
        rows, uncertainty, vectors = rows[kept], uncertainty[kept], vectors[kept]
    return rows[sorted(_representatives(vectors, uncertainty, count))].numpy()


def _representatives(vectors: Tensor, uncertainty: Tensor, count: int) -> set[int]:
    """Return the row nearest to each k-means centre. Uncertain rows weigh more."""
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0)
    distances = clusters.fit_transform(vectors.numpy(), sample_weight=uncertainty.numpy() + 1e-3)
    chosen: set[int] = set()
    for to_centre in distances.T:
        to_centre[list(chosen)] = np.inf
        chosen.add(int(to_centre.argmin()))
    return chosen
