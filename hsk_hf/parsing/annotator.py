"""Fill documents with their sentences: trees, phrases and morphemes."""

import itertools
import os

from hsk_hf.errors import InputError, choose
from hsk_hf.io.dictionary import read_dictionary
from hsk_hf.model.parser import UD, Parser
from hsk_hf.parsing.corrections import CORRECTED, Corrections
from hsk_hf.parsing.structure import Calibration, head_line, parsed_sentence
from hsk_hf.parsing.trees import Eojeols, find_trees, with_note
from hsk_hf.text.analysis import Analysis, read
from hsk_hf.text.analyzers import KIWI, Analyzer, KiwiAnalyzer, find_analyzer
from hsk_hf.text.document import Document
from hsk_hf.text.sentences import sentence_ends


class Annotator:
    """A parser with the options of one call of `inference.parse`, which describes them.

    Attributes:
        analyzer: What finds the morphemes that are shown. None stands for the parser's own.
    """

    def __init__(
        self,
        parser: Parser,
        scheme: str | None,
        presegmented: bool,
        morphemes: bool,
        analyzer: str | None,
        dictionary: str | os.PathLike | None,
    ) -> None:
        if not morphemes and (analyzer or dictionary):
            raise InputError("without morphemes, an analyser or a dictionary would have no effect")
        choose("the scheme", scheme or UD, dict(parser.schemes))
        self.parser, self.config, self.scheme = parser, parser.tokenizer_config, scheme
        self.presegmented, self.morphemes = presegmented, morphemes
        self.analyzer = _shown_analyzer(parser, analyzer, dictionary) if morphemes else None
        stored = parser.shape.get(CORRECTED)
        self.corrections = Corrections.of(tuple(stored)) if stored else None

    def fill(self, documents: list[Document]) -> None:
        """Set the sentences and the phrases of documents that have their `analysis`."""
        parser, scheme = self.parser, self.scheme
        head_final = scheme is None and parser.types_phrases
        name = scheme or parser.shape.get("scheme", UD)
        calibration = Calibration(
            parser.calibration_of(parser.phrase_source(scheme)).tolist(), head_line(parser, name)
        )
        analyses = [document.analysis for document in documents]
        if self.analyzer and self.config.analyzes:
            analyses = read([document.text for document in documents], self.config)
        split = list(map(self._sentences, analyses))
        inputs = [
            Eojeols.of(analysis[extent], self.config.analyzes)
            for analysis, extents in zip(analyses, split, strict=True)
            for extent in extents
        ]
        trees = iter(find_trees(parser, inputs, scheme))
        for document, extents in zip(documents, split, strict=True):
            document.sentences = []
            for extent in extents:
                analysis, correction = document.analysis[extent], None
                tree = with_note(next(trees), analysis, name)
                if self.corrections:
                    correction = self.corrections.get([word.text for word, _ in analysis])
                    tree = correction.applied(tree, name) if correction else tree
                parsed = parsed_sentence(
                    document, analysis, tree, calibration, head_final, self.morphemes, correction
                )
                parsed.scheme = name
                document.sentences.append(parsed)
            document.phrases = [
                phrase for sentence in document.sentences for phrase in sentence.phrases
            ]

    def _sentences(self, analysis: Analysis) -> list[slice]:
        if self.presegmented:
            return [slice(len(analysis))] if analysis else []
        words = [word for word, _ in analysis]
        ends = sentence_ends(words, self.config.splitter)
        if self.corrections:
            ends = self.corrections.sentence_ends([word.text for word in words], ends)
        stops = [at for at, end in enumerate(ends, start=1) if end]
        return list(itertools.starmap(slice, itertools.pairwise([0, *stops])))


def _shown_analyzer(
    parser: Parser, name: str | None, dictionary: str | os.PathLike | None
) -> Analyzer | None:
    parsers = parser.tokenizer_config.analyzer if parser.needs_analyzer else None
    name = name or (None if dictionary else parsers) or KIWI
    if name == KIWI:
        return KiwiAnalyzer(True, read_dictionary(dictionary) if dictionary else ())
    if dictionary:
        raise InputError(f"only Kiwi takes a dictionary, and the analyser is {name}")
    return None if name == parsers else find_analyzer(name)
