"""Labels, phrases and evidence."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hsk_hf.document import Document
from hsk_hf.errors import InputError
from hsk_hf.inference.running import run
from hsk_hf.inference.stream import process_in_chunks
from hsk_hf.models.classifier import Classifier
from hsk_hf.phrases.rules import category_of
from hsk_hf.standalone.answers import fill_answers
from hsk_hf.text.tags import CATEGORIES
from hsk_hf.tokens.encoding import Tokenizer


def classify(
    model: Classifier,
    tokenizer: Tokenizer,
    texts: Iterable[Any],
    batch_size: int | None = None,
    evidence_share: float | None = None,
    labels_only: bool = False,
) -> Iterator[Document]:
    """Takes texts or `Document`s. `evidence_share` is the most that evidence keeps.

    `labels_only` leaves out the phrases and the evidence, and their cost.
    """
    if evidence_share is not None and not 0 < evidence_share <= 1:
        raise InputError(f"the evidence share is above 0 and at most 1, not {evidence_share}")
    encoder = tokenizer.text_encoder
    options = dict.fromkeys(("output_importance", "output_evidence"), not labels_only)

    def fill(documents: list[Document]) -> None:
        encoded = encoder.encode([document.analysis for document in documents])
        for rows, found in run(model, encoded, **options, evidence_share=evidence_share):
            batch = [documents[row] for row in rows]
            arrays = {name: values.numpy() for name, values in found.items()}
            if not labels_only and "categories" not in arrays:
                arrays["categories"] = _categories(batch, arrays["eojeol_ends"])
            texts = [[word for word, _ in document.analysis] for document in batch]
            fill_answers(batch, texts, arrays, model.config)

    return process_in_chunks(texts, encoder.config, fill, model.config.hidden_size, batch_size)


def predict(
    model: Classifier, tokenizer: Tokenizer, texts: Iterable[Any], batch_size: int | None = None
) -> Iterator[dict[str, Any]]:
    """As `classify`, in the dicts that the pipeline gives."""
    return (document.to_dict() for document in classify(model, tokenizer, texts, batch_size))


def _categories(documents: list[Document], eojeol_ends: np.ndarray) -> np.ndarray:
    """Without a parser, the morphemes give each phrase its type."""
    names = (category_of(morphemes) for one in documents for _, morphemes in one.analysis)
    found = np.zeros_like(eojeol_ends)
    found[eojeol_ends > 0] = list(map(CATEGORIES.index, names))
    return found
