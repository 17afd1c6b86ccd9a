"""Labels, phrases and evidence."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from hsk_hf.document import Document, Span
from hsk_hf.errors import InputError
from hsk_hf.inference.running import run
from hsk_hf.inference.stream import process_in_chunks
from hsk_hf.models.classifier import Classifier
from hsk_hf.nn.parser import CATEGORIES
from hsk_hf.phrases.rules import category_of
from hsk_hf.text.scripts import main_script
from hsk_hf.tokens.encoding import Tokenizer


def classify(
    model: Classifier,
    tokenizer: Tokenizer,
    texts: Iterable[Any],
    batch_size: int | None = None,
    evidence_share: float | None = None,
    with_morphemes: bool = False,
) -> Iterator[Document]:
    """Takes texts or `Document`s. `evidence_share` is the most that evidence keeps.

    `with_morphemes` runs the analyser for the documents' readers, even if the model needs none.
    """
    if evidence_share is not None and not 0 < evidence_share <= 1:
        raise InputError(f"the evidence share is above 0 and at most 1, not {evidence_share}")

    encoder = tokenizer.text_encoder

    def fill(documents: list[Document]) -> None:
        encodings = [encoder.encode_analysis(document.analysis) for document in documents]
        for rows, found in run(
            model, encodings, output_evidence=True, evidence_share=evidence_share
        ):
            _fill([documents[row] for row in rows], found, model)

    reading = replace(encoder.config, analyzes=True) if with_morphemes else encoder.config
    return process_in_chunks(texts, reading, fill, model.config.hidden_size, batch_size)


def predict(
    model: Classifier, tokenizer: Tokenizer, texts: Iterable[Any], batch_size: int | None = None
) -> Iterator[dict[str, Any]]:
    """As `classify`, in the dicts that the pipeline gives."""
    return (document.to_dict() for document in classify(model, tokenizer, texts, batch_size))


def _fill(documents: list[Document], found: dict[str, Tensor], model: Classifier) -> None:
    config = model.config
    arrays = {name: x.numpy() for name, x in found.items() if name != "novelty"}
    novel = (found["novelty"] > 1).tolist() if "novelty" in found else [False] * len(documents)
    for row, decision in enumerate(model.task.decide(found["logits"], config)):
        document = documents[row]
        for name, value in decision.items():
            setattr(document, name, value)
        words = [word for word, _ in document.analysis]
        is_foreign = config.scripts and main_script(document.text) not in (None, *config.scripts)
        document.unsure = bool(document.unsure or novel[row] or is_foreign or not words)
        last_tokens = arrays["eojeol_ends"][row].nonzero()[0]
        stops = (arrays["phrase_ends"][row, last_tokens].nonzero()[0] + 1).tolist()
        extents = list(itertools.pairwise([0, *stops]))
        for start, stop in extents:
            last = row, last_tokens[stop - 1]
            if "categories" in arrays:
                category = CATEGORIES[arrays["categories"][last]]
            else:
                category = category_of(document.analysis[stop - 1].morphemes)
            place = (words[start].starts[0], words[stop - 1].ends[-1])
            importance = arrays["importance"][last]
            document.phrases.append(
                document.span(*place, importance=round(float(importance), 4), type=category)
            )
        kept = arrays["evidence"][row, last_tokens]
        if document.labels is None:
            document.evidence = list(_runs(document, kept, extents, None))
        for label in document.labels or ():
            document.evidence += _runs(document, kept[:, config.label2id[label]], extents, label)


def _runs(
    document: Document, kept: np.ndarray, phrases: list[tuple[int, int]], label: str | None
) -> Iterator[Span]:
    """The kept eojeols, joined where they are neighbours in one phrase."""
    flags, analysis = kept.tolist(), document.analysis
    for start, stop in phrases:
        for is_kept, members in itertools.groupby(range(start, stop), flags.__getitem__):
            if is_kept:
                words = [analysis[at].word for at in members]
                yield document.span(words[0].starts[0], words[-1].ends[-1], label=label)
