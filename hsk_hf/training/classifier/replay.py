"""Made-up rows that keep a model from forgetting the labels that the new data lacks."""

import random
from typing import Any

import torch

from hsk_hf.data.corpus import Corpus
from hsk_hf.inference.running import outputs_in_chunks
from hsk_hf.models.classifier import Classifier
from hsk_hf.tokens.encoding import TextEncoder

MAX_WORDS, WORDS_PER_LABEL, WORDS_PER_TEXT = 8000, 300, 5
MIN_ROWS, MAX_ROWS = 50, 500  # For each label.


def replay(
    model: Classifier, tokenizer: TextEncoder, corpus: Corpus, seed: int
) -> tuple[list[str], list[Any]]:
    """Return texts and labels. A text joins words of the vocabulary that have its label.

    The labels that the corpus has get such rows too, or being made up would itself be a cue.
    """
    pieces = [piece.lstrip("▁") for piece in tokenizer.pieces]
    words = [one for one in pieces if one.isalpha() and len(one) > 1][:MAX_WORDS] or pieces[2:]
    logits = torch.cat([one.logits for one in outputs_in_chunks(model, tokenizer, words)])
    count = min(max(len(corpus.texts) // max(len(corpus.classes), 1), MIN_ROWS), MAX_ROWS)
    size = min(len(words) // (2 * logits.shape[1]) + 1, WORDS_PER_LABEL)
    draw, texts, names = random.Random(seed), [], []
    for index, name in enumerate(model.config.labels):
        margins = model.task.margin(logits, torch.full((len(words),), index))
        own = [words[at] for at in margins.topk(size).indices]
        texts += [" ".join(draw.choices(own, k=WORDS_PER_TEXT)) for _ in range(count)]
        names += [[name]] * count
    return texts, model.task.read(names)
