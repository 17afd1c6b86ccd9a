"""The model's inputs, as a row of integers for each token. A whole batch is built at once."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from hsk_hf.config import FOREIGN_FILE, TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.text.morphology import BOUND, ENDING, HEAD, MORPHOLOGY_WIDTH, Ending, Head, bonds
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import UNKNOWN_TAG, Morpheme, tag_id, whole
from hsk_hf.text.words import NormalForm

PAD, UNK = "[PAD]", "[UNK]"
MAX_PIECE_LENGTH = 8
_LETTERS, _MORPHOLOGY = 4, 4 + MAX_PIECE_LENGTH
_PIECE_PLACES = np.arange(MAX_PIECE_LENGTH)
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


def by_input(rows: np.ndarray) -> Encoding:
    """Split rows of [..., ROW_WIDTH] into the model's named inputs."""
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
            for at, eojeol in enumerate(eojeols)
            for tag, piece, extent in eojeol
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
        tokens = slice(self.firsts[text], self.firsts[text] + self.lengths[text])
        offsets = {} if self.offsets is None else {"offset_mapping": self.offsets[tokens]}
        return by_input(self.rows[tokens]) | offsets

    def pad(self, texts: list[int], dtype: type = np.int32) -> Encoding:
        """Return the inputs for some of the texts, padded on the right."""
        if len(texts) == 1:
            first, length = int(self.firsts[texts[0]]), int(self.lengths[texts[0]])
            rows = self.rows[None, first : first + length].copy()
        else:
            lengths = self.lengths[texts, None]
            places = np.arange(lengths.max())
            rows = self.rows[(self.firsts[texts, None] + places) * (places < lengths)]
        return {name: np.ascontiguousarray(x, dtype) for name, x in by_input(rows).items()}


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def rows_of(
    texts: Sequence[list[NormalForm]],
    pieces: Pieces,
    morphology: np.ndarray,
    config: TokenizerConfig,
    offsets: bool = False,
) -> Encoded:
    """Build the rows. `morphology` is [eojeols, MORPHOLOGY_WIDTH]; sentence ends are added here."""
    words = [word.text for words in texts for word in words]
    sizes = _lengths(words)
    before = (sizes.cumsum() - sizes)[pieces.eojeols]
    closes = np.ones(len(before), bool)
    np.not_equal(pieces.eojeols[1:], pieces.eojeols[:-1], out=closes[:-1])
    # A character that tokens share belongs to the first of them.
    ends, owned = before + pieces.ends, before.copy()
    np.copyto(owned[1:], ends[:-1], where=~closes[:-1])
    places = owned[:, None] + _PIECE_PLACES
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
        endings[endings == Ending.SENTENCE.value] = Ending.CONNECTIVE.value
        endings[closes] = Ending.SENTENCE.value
    if config.marks_bonds:
        bound = [bond for words in texts for bond in bonds([word.text for word in words])]
        if any(bound):
            morphology[np.array(bound) & ~closes, HEAD] += BOUND
    return morphology


def _offsets(texts: Sequence[list[NormalForm]], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Convert offsets into the joined eojeols to offsets into each original text."""
    # Morphemes that share a span, as 틀리 and ㅁ in 틀림, would otherwise step back.
    starts, ends = np.maximum.accumulate(starts), np.maximum.accumulate(ends)
    words = list(itertools.chain.from_iterable(texts))
    opening = np.concatenate([[0], *(word.starts for word in words)])
    closing = np.concatenate([[0], *(word.ends for word in words)])
    return np.stack([opening[np.r_[0, starts + 1]], closing[np.r_[0, ends]]], 1).astype(np.int32)


def length_batches(lengths: Sequence[int], size: int) -> Iterator[list[int]]:
    """Yield batches of row numbers, shortest first, of at most `size` items with the padding."""
    rows: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if rows and (len(rows) + 1) * lengths[row] > size:
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


ID_SHIFT = 2  # Our padding and unknown piece come first.
# The encoder reads no more of an eojeol, so that a window always fits its positions.
MAX_EOJEOL_PIECES = 24


class ForeignVocabulary:
    """The subwords of a Hugging Face encoder, from its tokenizer's JSON."""

    def __init__(self, description: str) -> None:
        try:
            self.tokenizer = tokenizer = Tokenizer.from_str(description)
        except Exception as error:  # It raises no narrower kind.
            raise InputError(f"{FOREIGN_FILE} is damaged: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A user's "[SEP]" is text.
        theirs = map(tokenizer.id_to_token, range(tokenizer.get_vocab_size()))
        self.pieces = [PAD, UNK, *(piece or UNK for piece in theirs)]
        self.ids = {piece: index for index, piece in enumerate(self.pieces)} | {PAD: 0, UNK: 1}
        self._raw = functools.lru_cache(maxsize=50_000)(lambda word: self.tokens(word, whole(word)))

    def cut(self, texts: list[list[str]]) -> Pieces:
        """Cut eojeols that have not been analysed."""
        return Pieces.of([self._raw(word) for words in texts for word in words])

    def tokens(self, text: str, morphemes: tuple[Morpheme, ...]) -> list[Token]:
        """Cut an eojeol into subwords, each with the tag of the last morpheme that it spells."""
        pieces = self.tokenizer.encode(f" {text}", add_special_tokens=False)
        ids = [piece + ID_SHIFT for piece in pieces.ids[:MAX_EOJEOL_PIECES]] or [self.ids[UNK]]
        ends = [*(max(end - 1, 1) for _, end in pieces.offsets[: len(ids) - 1]), len(text)]
        starts = [min(start, end - 1) for start, end in zip([0, *ends], ends, strict=False)]
        return [
            ([part.tag for part in morphemes if part.start < end][-1], piece, (start, end))
            for piece, start, end in zip(ids, starts, ends, strict=True)
        ]


# A unit is a run of letters and digits, or one other character. WordPiece begins anew in each.
RAW_UNIT = r"[\p{L}\p{N}]+|[^ ]"
_UNIT = re.compile(r"[^\W_]+|[^ ]")
# The library must split none of Python's units, even at a letter that is too new for it.
_WHOLE_UNIT = r"[\p{L}\p{N}\p{Cn}]+|[^ ]"


class RawVocabulary:
    """Our WordPiece vocabulary, for eojeols that no analyser has seen.

    It takes only ids from the library, since tokenizers 1.0 gives no offsets.
    """

    def __init__(self, pieces: list[str]) -> None:
        self.pieces, self.ids = pieces, {piece: index for index, piece in enumerate(pieces)}
        self.tokenizer = tokenizer = Tokenizer(models.WordPiece(self.ids, unk_token=UNK))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WHOLE_UNIT), "removed", invert=True)
        # From 1.0 on, only a compiled tokenizer encodes.
        if hasattr(tokenizer, "compile"):
            self._encode = tokenizer.compile().encode_batch
        else:
            self._encode = tokenizer.encode_batch_fast
        self._continues = np.array([piece.startswith("##") for piece in pieces])
        self._sizes = _lengths(pieces) - 2 * self._continues

    def cut(self, texts: list[list[str]]) -> Pieces:
        """Cut the eojeols of each text into pieces."""
        words = list(itertools.chain.from_iterable(texts))
        units = _UNIT.findall(" ".join(words))
        # Unlike `encode`, this lets other Python threads run meanwhile.
        ids = np.array(self._encode([" ".join(units)])[0].ids, np.int64)
        sizes = self._sizes[ids]
        if (is_unknown := ids == self.ids[UNK]).any():
            unknown = [units[at] for at in (~self._continues[ids]).cumsum()[is_unknown] - 1]
            ids, sizes = self._spell_out(unknown, is_unknown, ids, sizes)
        ends, word_sizes = sizes.cumsum(), _lengths(words)
        word_ends = word_sizes.cumsum()
        eojeols = word_ends.searchsorted(ends)
        ends -= (word_ends - word_sizes)[eojeols]
        return Pieces(eojeols, ids, np.full_like(ids, tag_id(UNKNOWN_TAG)), ends - sizes, ends)

    def _spell_out(
        self, units: list[str], is_unknown: np.ndarray, ids: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Replace each unit that WordPiece gave up, for one new letter, by its letters."""
        counts = np.ones_like(ids)
        counts[is_unknown] = _lengths(units)
        ids, sizes, is_letter = ids.repeat(counts), sizes.repeat(counts), is_unknown.repeat(counts)
        letters = (f"##{x}" if at else x for unit in units for at, x in enumerate(unit))
        ids[is_letter], sizes[is_letter] = [self.ids.get(x, self.ids[UNK]) for x in letters], 1
        return ids, sizes


def _lengths(strings: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(len, strings), np.int64, len(strings))


def encode_raw(
    texts: Sequence[list[NormalForm]],
    vocabulary: RawVocabulary | ForeignVocabulary,
    config: TokenizerConfig,
    offsets: bool = False,
) -> Encoded:
    """Return the inputs for texts that no analyser has seen."""
    words = [[word.text for word in words] for words in texts]
    morphology = raw_morphology(list(itertools.chain.from_iterable(words)))
    return rows_of(texts, vocabulary.cut(words), morphology, config, offsets)


def raw_morphology(words: list[str]) -> np.ndarray:
    """Return the morphology of unanalysed eojeols, which shows only a final comma."""
    morphology = np.zeros((len(words), MORPHOLOGY_WIDTH), np.int32)
    if commas := [at for at, word in enumerate(words) if word[-1] == ","]:
        morphology[commas, ENDING], morphology[commas, HEAD] = Ending.COMMA, Head.MARKED_NOUN
    return morphology
