"""The model's inputs, as a row of integers for each token. A whole batch is built at once."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hsk_hf.config import TokenizerConfig
from hsk_hf.text.bonds import bonds
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import tag_id
from hsk_hf.text.words import NormalForm
from hsk_hf.tokens.morphology import BOUND, ENDING, HEAD, MORPHOLOGY_WIDTH, Ending

PAD, UNK = "[PAD]", "[UNK]"
MAX_PIECE_LENGTH = 8
CHUNK_CHARACTERS = 16_000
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
Extent = tuple[int, int]  # A start and an end inside an eojeol.
Token = tuple[str, int, Extent]  # A tag, a piece and its place.
Item = TypeVar("Item")


def by_input(rows: np.ndarray) -> Encoding:
    """[..., ROW_WIDTH] to the model's inputs."""
    return {name: rows[..., column] for name, column in COLUMNS.items()}


class Pieces(NamedTuple):
    """One entry for each token of a batch. `starts` and `ends` are counted within its eojeol."""

    eojeols: np.ndarray
    ids: np.ndarray
    tags: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, eojeols: Sequence[list[Token]]) -> "Pieces":
        tokens = [
            (at, piece, tag_id(tag), *extent)
            for at, own in enumerate(eojeols)
            for tag, piece, extent in own
        ]
        return cls(*np.array(tokens, np.int64).reshape(-1, len(cls._fields)).T)


@dataclass(eq=False)
class Encoded(Sequence):
    """The rows of several texts. A text without a word has one masked token, to keep its shape."""

    rows: np.ndarray  # [1 + tokens, ROW_WIDTH]. The first is that masked token, and the padding.
    firsts: np.ndarray  # [texts]
    lengths: np.ndarray
    offsets: np.ndarray | None  # [1 + tokens, 2]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, text: Any) -> Any:
        own = slice(self.firsts[text], self.firsts[text] + self.lengths[text])
        offsets = {} if self.offsets is None else {"offset_mapping": self.offsets[own]}
        return by_input(self.rows[own]) | offsets

    def pad(self, texts: list[int], dtype: type = np.int32) -> Encoding:
        """The inputs for some of the texts, padded on the right."""
        lengths = self.lengths[texts, None]
        places = np.arange(lengths.max())
        rows = self.rows[(self.firsts[texts, None] + places) * (places < lengths)]
        return {name: np.ascontiguousarray(one, dtype) for name, one in by_input(rows).items()}


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def rows_of(
    texts: Sequence[list[NormalForm]],
    pieces: Pieces,
    morphology: np.ndarray,
    config: TokenizerConfig,
    offsets: bool = False,
) -> Encoded:
    """`morphology` is [eojeols, MORPHOLOGY_WIDTH], without the sentence ends and the bonds."""
    words = [word.text for words in texts for word in words]
    sizes = np.fromiter(map(len, words), np.int64, len(words))
    before = (sizes.cumsum() - sizes)[pieces.eojeols]
    closes = np.diff(pieces.eojeols, append=-1) != 0
    # A character that tokens share belongs to the first of them.
    ends = before + pieces.ends
    owned = np.maximum(np.concatenate([[0], ends * ~closes])[:-1], before)
    places = owned[:, None] + np.arange(MAX_PIECE_LENGTH)
    rows = np.zeros((1 + len(ends), ROW_WIDTH), np.int32)
    inputs = by_input(rows[1:])
    inputs["input_ids"][:], inputs["tag_ids"][:] = pieces.ids, pieces.tags
    inputs["attention_mask"][:], inputs["eojeol_ends"][:] = 1, closes
    letters = code_points("".join(words)).take(places, mode="clip")
    inputs["char_ids"][:] = letters * (places < ends[:, None])
    inputs["morphology"][closes] = _marked(morphology.reshape(-1, MORPHOLOGY_WIDTH), texts, config)
    edges = pieces.eojeols.searchsorted([0, *itertools.accumulate(map(len, texts))])
    lengths = edges[1:] - edges[:-1]
    spans = _offsets(texts, before + pieces.starts, ends) if offsets else None
    return Encoded(rows, (edges[:-1] + 1) * (lengths > 0), np.maximum(lengths, 1), spans)


def _marked(
    morphology: np.ndarray, texts: Sequence[list[NormalForm]], config: TokenizerConfig
) -> np.ndarray:
    endings, closes = morphology[:, ENDING], np.zeros(len(morphology), bool)
    if config.marks_sentences:
        closes[:] = [end for words in texts for end in sentence_ends(words, config.splitter)]
        endings[endings == Ending.SENTENCE] = Ending.CONNECTIVE
        endings[closes] = Ending.SENTENCE
    if config.marks_bonds:
        bound = [one for words in texts for one in bonds([word.text for word in words])]
        morphology[np.array(bound, bool) & ~closes, HEAD] += BOUND
    return morphology


def _offsets(texts: Sequence[list[NormalForm]], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From places among all the eojeols' letters to places in each text as it was written."""
    words = list(itertools.chain.from_iterable(texts))
    opening = np.concatenate([[0], *(word.starts for word in words)])
    closing = np.concatenate([[0], *(word.ends for word in words)])
    return np.stack([opening[np.r_[0, starts + 1]], closing[np.r_[0, ends]]], 1).astype(np.int32)


def length_batches(lengths: Sequence[int], size: int) -> Iterator[list[int]]:
    """Row numbers in batches of at most `size` items with their padding, shortest first."""
    rows: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if rows and (len(rows) + 1) * lengths[row] > size:
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def chunks_of(
    items: Iterable[Item], length: Callable[[Item], int], most: int | None = None
) -> Iterator[list[Item]]:
    """Runs of about `CHUNK_CHARACTERS`, and of at most `most` items."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        characters += length(item) + 1
        chunk.append(item)
        if characters >= CHUNK_CHARACTERS or len(chunk) == most:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
