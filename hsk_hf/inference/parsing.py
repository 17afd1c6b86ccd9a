"""Sentences, trees, typed phrases and constituents."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from hsk_hf.document import Document
from hsk_hf.errors import choose
from hsk_hf.inference.stream import process_in_chunks
from hsk_hf.inference.structure import parsed_sentence
from hsk_hf.inference.trees import Eojeols, find_trees, phrase_source
from hsk_hf.nn.parser import TREES, UD, Parser
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.sentences import sentence_ends


def parse(
    parser: Parser,
    texts: Iterable[Any],
    scheme: str | None = None,
    presegmented: bool = False,
    batch_size: int | None = None,
    morphemes: bool = True,
) -> Iterator[Document]:
    """Takes texts or `Document`s. With `presegmented`, each is one sentence.

    The phrases are those that a classifier starts from. With a `scheme`, they follow its trees.
    Without `morphemes` the words have none, and no analyser is started unless the parser needs it.
    """
    choose("the scheme", scheme or UD, dict(parser.schemes))
    calibration = parser.calibration_of(phrase_source(parser, scheme)).tolist()
    head_final = scheme is None and parser.shape["phrases"] != TREES

    def fill(documents: list[Document]) -> None:
        split = [_sentences(document.analysis, presegmented) for document in documents]
        read = [Eojeols.of(one, parser.needs_analyzer) for sentences in split for one in sentences]
        trees = iter(find_trees(parser, read, scheme))
        for document, sentences in zip(documents, split, strict=True):
            document.sentences = [
                parsed_sentence(document, sentence, next(trees), calibration, head_final, morphemes)
                for sentence in sentences
            ]
            document.phrases = [phrase for one in document.sentences for phrase in one.phrases]

    reading = replace(parser.reading, analyzes=morphemes or parser.needs_analyzer)
    return process_in_chunks(texts, reading, fill, parser.shape["width"], batch_size)


def _sentences(analysis: Analysis, presegmented: bool) -> list[Analysis]:
    if presegmented:
        return [analysis] if analysis else []
    ends = sentence_ends([word for word, _ in analysis])
    stops = [at for at, end in enumerate(ends, start=1) if end]
    return [analysis[start:stop] for start, stop in itertools.pairwise([0, *stops])]
