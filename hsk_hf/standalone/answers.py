"""Fill documents from the arrays that the model, or its exported graph, gave for a batch."""

from collections.abc import Sequence

import numpy as np

from hsk_hf.config import ModelConfig
from hsk_hf.decisions import decide
from hsk_hf.document import Document, Span
from hsk_hf.text.scripts import main_script
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.text.words import NormalForm


def fill_answers(
    documents: Sequence[Document],
    texts: Sequence[list[NormalForm]],
    found: dict[str, np.ndarray],
    config: ModelConfig,
) -> None:
    """`found` holds the model's inputs and outputs. Without `evidence`, only labels are given."""
    novel = (found["novelty"] > 1).tolist() if "novelty" in found else [False] * len(documents)
    decisions = decide(found["logits"], config)
    for document, words, decision, is_novel in zip(documents, texts, decisions, novel, strict=True):
        for name, value in decision.items():
            setattr(document, name, value)
        is_foreign = config.scripts and main_script(document.text) not in (None, *config.scripts)
        doubts = {"empty": not words, "script": is_foreign, "unfamiliar": is_novel}
        reasons = [name for name, holds in (doubts | {"close": document.unsure}).items() if holds]
        document.unsure, document.unsure_reason = bool(reasons), next(iter(reasons), None)
        document.is_explained = "evidence" in found
    if "evidence" in found:
        _explain(documents, [word for words in texts for word in words], found, config)


def _explain(
    documents: Sequence[Document],
    words: list[NormalForm],
    found: dict[str, np.ndarray],
    config: ModelConfig,
) -> None:
    rows, tokens = found["eojeol_ends"].nonzero()  # The last token of each eojeol.
    owners = [documents[row] for row in rows.tolist()]

    def span(first: int, last: int, **fields: object) -> Span:
        return owners[first].span(words[first].starts[0], words[last].ends[-1], **fields)

    closes = found["phrase_ends"][rows, tokens] > 0
    lasts = closes.nonzero()[0]
    places = rows[lasts], tokens[lasts]
    importance = found["importance"][places].astype(float).round(4).tolist()
    kinds = found["categories"][places].tolist() if "categories" in found else [0] * len(lasts)
    first = 0
    for last, weight, kind in zip(lasts.tolist(), importance, kinds, strict=True):
        owners[last].phrases.append(span(first, last, importance=weight, type=CATEGORIES[kind]))
        first = last + 1

    # Kept eojeols are joined where they are neighbours in one phrase.
    kept = np.atleast_2d(found["evidence"][rows, tokens].T > 0)  # [1 or labels, eojeols]
    joined = kept[:, :-1] & kept[:, 1:] & ~closes[:-1]
    opening, closing = kept.copy(), kept.copy()
    opening[:, 1:] ^= joined
    closing[:, :-1] ^= joined
    runs = np.stack([*opening.nonzero(), closing.nonzero()[1]], 1).tolist()
    names = config.labels
    for column, first, last in runs:
        if (given := owners[first].labels) is None:
            owners[first].evidence.append(span(first, last))
        elif names[column] in given:
            owners[first].evidence.append(span(first, last, label=names[column]))
    for document in documents:
        if document.labels:
            ranks = {name: rank for rank, name in enumerate(document.labels)}
            document.evidence.sort(key=lambda one: ranks[one.label or ""])
