"""Turn analyses into the model's inputs."""

import functools
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE, TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.text.analysis import Analysis, Morpheme, whole
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.bonds import bonds
from hsk_hf.text.cache import read_cached
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import tag_id
from hsk_hf.tokens.foreign import ForeignVocabulary
from hsk_hf.tokens.morphology import BOUND, ENDING, HEAD, MORPHOLOGY_WIDTH, Ending, morphology_of
from hsk_hf.tokens.wordpiece import MAX_PIECE_LENGTH, PAD, UNK, Extent, Vocabulary

_LETTERS, _MORPHOLOGY = 4, 4 + MAX_PIECE_LENGTH
ROW_WIDTH = _MORPHOLOGY + MORPHOLOGY_WIDTH
# Where each input of the model lies in a token's row.
COLUMNS: dict[str, int | slice] = {
    "input_ids": 0,
    "attention_mask": 1,
    "tag_ids": 2,
    "eojeol_ends": 3,
    "char_ids": slice(_LETTERS, _MORPHOLOGY),
    "morphology": slice(_MORPHOLOGY, None),
}

Encoding = dict[str, np.ndarray]


def by_input(rows: np.ndarray) -> Encoding:
    """[..., ROW_WIDTH] to the model's inputs."""
    return {name: rows[..., column] for name, column in COLUMNS.items()}


def has_foreign_pieces(pieces: str) -> bool:
    """Beside a vocabulary of our own, an encoder's tokenizer is left over from another model."""
    return pieces.split() == [PAD, UNK]


class TextEncoder:
    """The tokenizer without transformers. It remembers the eojeols that it meets most.

    Args:
        pieces: The content of vocab.txt, a piece on each line.
        foreign: A Hugging Face encoder's tokenizer as JSON, whose pieces then replace ours.
    """

    def __init__(self, config: TokenizerConfig, pieces: str, foreign: str | None = None) -> None:
        if config.analyzes:
            find_analyzer(config.analyzer)
        self.config, self.files = config, {VOCABULARY_FILE: pieces}
        self._vocabulary: Vocabulary | ForeignVocabulary
        if foreign is None:
            self._vocabulary = Vocabulary(pieces.splitlines(), config.granularity, config.analyzes)
        else:
            self._vocabulary, self.files[FOREIGN_FILE] = ForeignVocabulary(foreign), foreign
        self.pieces, self.ids = self._vocabulary.pieces, self._vocabulary.ids
        if self.pieces[:2] != [PAD, UNK]:
            raise InputError(f"the vocabulary is damaged: it must begin with {PAD} and {UNK}")
        self._eojeol = functools.lru_cache(maxsize=50_000)(self._encode_eojeol)

    @property
    def text_encoder(self) -> "TextEncoder":
        return self

    def encode_texts(self, texts: Sequence[str]) -> Iterator[Encoding]:
        """Encode lazily, through the cache of analyses."""
        return map(self.encode_analysis, read_cached(texts, self.config))

    def encode_analysis(self, analysis: Analysis, offsets: bool = False) -> Encoding:
        """A text without a word gets one masked token, so that it still has a shape."""
        words = [word for word, _ in analysis]
        closing = sentence_ends(words) if self.config.marks_sentences else [None] * len(words)
        bound = (
            bonds([word.text for word in words])
            if self.config.marks_bonds
            else [False] * len(words)
        )
        encoded = [
            self._eojeol(word.text, morphemes if self.config.analyzes else None, closes, is_bound)
            for (word, morphemes), closes, is_bound in zip(analysis, closing, bound, strict=True)
        ]
        rows = np.concatenate([rows for rows, _ in encoded] or [np.zeros((1, ROW_WIDTH), np.int32)])
        encoding = by_input(rows)
        if offsets:
            spans = [
                (word.starts[start], word.ends[end - 1])
                for word, (_, extents) in zip(words, encoded, strict=True)
                for start, end in extents
            ]
            encoding["offset_mapping"] = np.array(spans or [(0, 0)], np.int32)
        return encoding

    def _encode_eojeol(
        self,
        text: str,
        morphemes: tuple[Morpheme, ...] | None,
        closes_sentence: bool | None,
        is_bound: bool,
    ) -> tuple[np.ndarray, list[Extent]]:
        morphemes = morphemes or whole(text)
        tokens = self._vocabulary.tokens(text, morphemes)
        rows = []
        owned = 0  # A character that tokens share belongs to the first of them.
        for tag, piece, (_, end) in tokens:
            row = [piece, 1, tag_id(tag), 0, *map(ord, text[owned:end][:MAX_PIECE_LENGTH])]
            rows.append(row + [0] * (ROW_WIDTH - len(row)))
            owned = end
        morphology = list(morphology_of(text, morphemes))
        if closes_sentence:
            morphology[ENDING] = Ending.SENTENCE
        elif closes_sentence is not None and morphology[ENDING] == Ending.SENTENCE:
            morphology[ENDING] = Ending.CONNECTIVE
        morphology[HEAD] += BOUND * (is_bound and not closes_sentence)
        rows[-1][_LETTERS - 1], rows[-1][_MORPHOLOGY:] = 1, morphology
        return np.array(rows, np.int32), [extent for _, _, extent in tokens]


class Tokenizer(Protocol):
    """A `TextEncoder`, or the `HSKTokenizer` that wraps one."""

    @property
    def text_encoder(self) -> TextEncoder: ...
