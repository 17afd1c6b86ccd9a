"""Sentences, trees, typed phrases and constituents."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

from hsk_hf.data.dictionary import read_dictionary
from hsk_hf.document import Document
from hsk_hf.errors import InputError, choose
from hsk_hf.inference.corrections import CORRECTED, Corrections
from hsk_hf.inference.stream import process_in_chunks
from hsk_hf.inference.structure import parsed_sentence, with_morphemes
from hsk_hf.inference.trees import Eojeols, find_trees, phrase_source
from hsk_hf.nn.parser import TREES, UD, Parser
from hsk_hf.text.analysis import Analysis, read
from hsk_hf.text.analyzers import KIWI, Analyzer, find_analyzer
from hsk_hf.text.analyzers.kiwi import KiwiAnalyzer
from hsk_hf.text.sentences import sentence_ends


def parse(
    parser: Parser,
    texts: Iterable[Any],
    scheme: str | None = None,
    presegmented: bool = False,
    batch_size: int | None = None,
    morphemes: bool = True,
    analyzer: str | None = None,
    dictionary: str | os.PathLike | None = None,
) -> Iterator[Document]:
    """Takes texts or `Document`s. With `presegmented`, each is one sentence.

    The phrases are those that a classifier starts from. With a `scheme`, they follow its trees.
    Without `morphemes` the words have none, and no analyser is started unless the parser needs it.
    `analyzer` finds them, by default Kiwi, with the terms in the file `dictionary`.
    """
    choose("the scheme", scheme or UD, dict(parser.schemes))
    calibration = parser.calibration_of(phrase_source(parser, scheme)).tolist()
    head_final = scheme is None and parser.shape["phrases"] != TREES
    reading, name = parser.reading, scheme or parser.shape.get("scheme", UD)
    shown = _shown_analyzer(parser, analyzer, dictionary) if morphemes else None
    known = Corrections.of(tuple(stored)) if (stored := parser.shape.get(CORRECTED)) else None

    def sentences_of(analysis: Analysis) -> list[slice]:
        if presegmented:
            return [slice(len(analysis))] if analysis else []
        ends = sentence_ends([word for word, _ in analysis], reading.splitter)
        if known:
            ends = known.sentence_ends([word.text for word, _ in analysis], ends)
        stops = [at for at, end in enumerate(ends, start=1) if end]
        return list(itertools.starmap(slice, itertools.pairwise([0, *stops])))

    def fill(documents: list[Document]) -> None:
        analyses = [document.analysis for document in documents]
        if shown and parser.needs_analyzer:
            analyses = read([document.text for document in documents], reading)
        split = list(map(sentences_of, analyses))
        inputs = [
            Eojeols.of(analysis[own], parser.needs_analyzer)
            for analysis, sentences in zip(analyses, split, strict=True)
            for own in sentences
        ]
        trees = zip(inputs, find_trees(parser, inputs, scheme), strict=True)
        for document, sentences in zip(documents, split, strict=True):
            document.sentences = []
            for own, (words, tree) in zip(sentences, trees, strict=False):
                if correction := known and known.get(words.texts):
                    tree = correction.applied(tree, name)
                analysis = document.analysis[own]
                found = parsed_sentence(document, analysis, tree, calibration, head_final)
                if morphemes:
                    found.words = with_morphemes(found.words, analysis, tree, correction or None)
                found.scheme = name
                document.sentences.append(found)
            document.phrases = [phrase for one in document.sentences for phrase in one.phrases]

    return process_in_chunks(texts, reading, fill, parser.shape["width"], batch_size, shown)


def _shown_analyzer(
    parser: Parser, name: str | None, dictionary: str | os.PathLike | None
) -> Analyzer | None:
    """None stands for the analyser that the parser itself reads."""
    own = parser.reading.analyzer if parser.needs_analyzer else None
    name = name or (None if dictionary else own) or KIWI
    if name == KIWI:
        return KiwiAnalyzer(True, read_dictionary(dictionary) if dictionary else ())
    if dictionary:
        raise InputError(f"only Kiwi takes a dictionary, and the analyser is {name}")
    return None if name == own else find_analyzer(name)
