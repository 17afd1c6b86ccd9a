"""Correct the lexicon for what the sum of the heads still gets wrong.

The heads are fitted one by one. The base reads 취소가 안 돼요 as a bad thing denied, and its probe
then outvotes the network. This last step fits the sum, by logistic regression with an offset.
"""

import itertools
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from hsk_hf.model.batches import batches
from hsk_hf.model.heads import LexiconOutput
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.tokenizer import TextEncoder
from scripts.build.sentiment.generated import NO_OPINION, POSITIVE, Opinions
from scripts.runs import read_cells

# Real rows have noisy labels, which the model has seen. They only hold its answers in place.
ANCHORS = {"shopping": 7000, "films": 5000, "clauses": 8000}
FRESH_ROWS, PENALTY = 30_000, 0.1


class Answers(NamedTuple):
    ngrams: sparse.csr_array  # [texts, the lexicon's rows], as the lexicon weighs them.
    log_odds: np.ndarray  # Of positive against negative.


@torch.inference_mode()
def answers_of(model: Classifier, encoder: TextEncoder, texts: list[str]) -> Answers:
    log_odds, entries = np.zeros(len(texts)), []
    for rows, inputs in batches(list(encoder.encode_texts(texts))):
        tokens = model.hsk.embed(model.hsk.pack(**inputs))
        state = model.score(tokens, model.hsk.cut(tokens))
        log_odds[rows] = state.logits.diff()[:, 0].numpy()
        head = next(head for head in state.heads if isinstance(head, LexiconOutput))
        owners = torch.tensor(rows)[tokens.layout.texts.index[head._tokens]]
        entries.append((head._values, owners, head._rows))
    values, *places = (torch.cat(column).numpy() for column in zip(*entries, strict=True))
    shape = len(texts), len(model.lexicon.keys)
    return Answers(sparse.csr_array((values, tuple(places)), shape), log_odds)


def examples_of(model: Classifier, encoder: TextEncoder, file: Path) -> tuple[Answers, np.ndarray]:
    """Return the answers for the generated rows and the anchors, and what they should be."""
    generator = Opinions()
    generator.draws.seed(1)  # Rows that the network has not seen show its real errors.
    fresh = [*generator.plain(), *itertools.islice(generator.labelled(), FRESH_ROWS)]
    generated = [row for row in fresh if row[1] != NO_OPINION]
    chosen, rows = list(generated), list(zip(*read_cells(file), strict=True))
    for name, count in ANCHORS.items():
        real = [(text, label) for text, label, source in rows if source == name]
        chosen += random.Random(0).sample(real, count)
    answers = answers_of(model, encoder, [text for text, *_ in chosen])
    targets = expit(answers.log_odds)
    targets[: len(generated)] = [label == POSITIVE for _, label in generated]
    return answers, targets


def correction(answers: Answers, targets: np.ndarray) -> np.ndarray:
    """Return what to add to the log-odds of each row of the lexicon."""

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = answers.log_odds + answers.ngrams @ change
        total = (np.logaddexp(0, log_odds) - targets * log_odds).sum()
        gradient = answers.ngrams.T @ (expit(log_odds) - targets) + PENALTY * change
        return total + PENALTY * change @ change / 2, gradient

    start = np.zeros(answers.ngrams.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80}).x
