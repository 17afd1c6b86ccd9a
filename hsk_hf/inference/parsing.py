"""Sentences, trees, typed phrases and constituents."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from hsk_hf.document import Document
from hsk_hf.errors import InputError
from hsk_hf.inference.stream import filled
from hsk_hf.inference.structure import parsed_sentence
from hsk_hf.inference.trees import Eojeols, find_trees
from hsk_hf.nn.parser import BOUNDARIES, Parser
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.analyzers import DEFAULT_ANALYZER
from hsk_hf.text.sentences import sentence_ends

DEFAULT_SCHEME = "ud"


def parse(
    parser: Parser,
    texts: Iterable[Any],
    scheme: str | None = None,
    presegmented: bool = False,
    batch_size: int | None = None,
) -> Iterator[Document]:
    """Takes texts or `Document`s. With `presegmented`, each is one sentence."""
    name = scheme or parser.shape.get("scheme", DEFAULT_SCHEME)
    if name not in parser.schemes:
        raise InputError(f"the scheme is {name!r}, not one of {', '.join(parser.schemes)}")
    by_gaps = parser.shape["phrases"] == BOUNDARIES
    calibration = parser.calibration_of(BOUNDARIES if by_gaps else name).tolist()

    def fill(documents: list[Document]) -> None:
        split = [_sentences(document.analysis, presegmented) for document in documents]
        read = [Eojeols.of(sentence) for sentences in split for sentence in sentences]
        trees = iter(find_trees(parser, read, name))
        for document, sentences in zip(documents, split, strict=True):
            document.sentences = [
                parsed_sentence(document, sentence, next(trees), calibration)
                for sentence in sentences
            ]
            document.phrases = [phrase for one in document.sentences for phrase in one.phrases]

    return filled(texts, DEFAULT_ANALYZER, fill, parser.shape["width"], batch_size)


def _sentences(analysis: Analysis, presegmented: bool) -> list[Analysis]:
    if presegmented:
        return [analysis] if analysis else []
    ends = sentence_ends([word for word, _ in analysis])
    stops = [at for at, end in enumerate(ends, start=1) if end]
    return [analysis[start:stop] for start, stop in itertools.pairwise([0, *stops])]
