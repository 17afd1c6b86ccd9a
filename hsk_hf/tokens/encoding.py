"""Turn analyses into the model's inputs."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE, TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.text.analysis import Analysis, read
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.cache import read_cached
from hsk_hf.text.tags import whole
from hsk_hf.text.words import check_texts
from hsk_hf.tokens.foreign import ForeignVocabulary
from hsk_hf.tokens.granularities import SUBWORD
from hsk_hf.tokens.morphology import morphology_of
from hsk_hf.tokens.raw import RawVocabulary, encode_raw
from hsk_hf.tokens.rows import PAD, UNK, Encoded, Encoding, Pieces, chunks_of, rows_of
from hsk_hf.tokens.wordpiece import Vocabulary


def has_foreign_pieces(pieces: str) -> bool:
    """Beside a vocabulary of our own, an encoder's tokenizer is left over from another model."""
    return pieces.split() == [PAD, UNK]


class TextEncoder:
    """The tokenizer without transformers.

    Args:
        pieces: The content of vocab.txt, a piece on each line.
        foreign: A Hugging Face encoder's tokenizer as JSON, whose pieces then replace ours.
    """

    def __init__(self, config: TokenizerConfig, pieces: str, foreign: str | None = None) -> None:
        if config.analyzes:
            find_analyzer(config.analyzer)
        self.config, self.files = config, {VOCABULARY_FILE: pieces}
        self.vocabulary: Any
        # Whether `encode_raw` does all the work, as it can in an exported folder.
        self.is_raw = not config.analyzes and (foreign is not None or config.granularity == SUBWORD)
        if foreign is not None:
            self.vocabulary, self.files[FOREIGN_FILE] = ForeignVocabulary(foreign), foreign
        elif self.is_raw:
            self.vocabulary = RawVocabulary.of(pieces.splitlines())
        else:
            self.vocabulary = Vocabulary(pieces.splitlines(), config.granularity)
        self.pieces, self.ids = self.vocabulary.pieces, self.vocabulary.ids
        if self.pieces[:2] != [PAD, UNK]:
            raise InputError(f"the vocabulary is damaged: it must begin with {PAD} and {UNK}")
        self._tokens = functools.lru_cache(maxsize=50_000)(lambda *x: self.vocabulary.tokens(*x))

    @property
    def text_encoder(self) -> "TextEncoder":
        return self

    def encode_texts(self, texts: Sequence[str]) -> Iterator[Encoding]:
        return itertools.chain.from_iterable(self.encode_chunks(texts))

    def encode_chunks(self, texts: Sequence[str], cached: bool = True) -> Iterator[Encoded]:
        """Encode lazily. With `cached`, an analyser's work is kept on disk."""
        checked = check_texts(texts)
        known = read_cached(checked, self.config) if cached else None
        for chunk in chunks_of(checked, len):
            found = itertools.islice(known, len(chunk)) if known else read(chunk, self.config)
            yield self.encode(list(found))

    def encode_analysis(self, analysis: Analysis, offsets: bool = False) -> Encoding:
        return self.encode([analysis], offsets)[0]

    def encode(self, analyses: Sequence[Analysis], offsets: bool = False) -> Encoded:
        texts = [[word for word, _ in analysis] for analysis in analyses]
        if self.is_raw:
            return encode_raw(texts, self.vocabulary, self.config, offsets)
        eojeols = [
            (word.text, morphemes if self.config.analyzes else whole(word.text))
            for analysis in analyses
            for word, morphemes in analysis
        ]
        pieces = Pieces.of(list(itertools.starmap(self._tokens, eojeols)))
        morphology = np.array(list(itertools.starmap(morphology_of, eojeols)), np.int32)
        return rows_of(texts, pieces, morphology, self.config, offsets)


class Tokenizer(Protocol):
    """A `TextEncoder`, or the `HSKTokenizer` that wraps one."""

    @property
    def text_encoder(self) -> TextEncoder: ...
