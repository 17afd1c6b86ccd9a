"""Train the vocabulary, and turn analyses into the model's inputs."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from tokenizers import Tokenizer, models, trainers

from hsk_hf.text.analysis import Analysis, Morpheme
from hsk_hf.text.tags import tag_id
from hsk_hf.text.words import REPLACEMENT
from hsk_hf.tokens.granularities import SUBWORD, find_granularity
from hsk_hf.tokens.morphology import MORPHOLOGY_WIDTH, morphology_of

PAD, UNK = "[PAD]", "[UNK]"
MAX_PIECE_LENGTH = 8
MIN_COUNT = 2
SUBWORD_VOCAB_SIZE = 8000
# Other units cannot be spelled from pieces, so one that is left out is unknown.
WHOLE_VOCAB_SIZE = 50_000
# Where each input of the model lies in a token's row.
COLUMNS: dict[str, int | slice] = {
    "input_ids": 0,
    "attention_mask": 1,
    "tag_ids": 2,
    "eojeol_ends": 3,
    "char_ids": slice(4, 4 + MAX_PIECE_LENGTH),
    "morphology": slice(4 + MAX_PIECE_LENGTH, None),
}
ROW_WIDTH = 4 + MAX_PIECE_LENGTH + MORPHOLOGY_WIDTH

Encoding = dict[str, np.ndarray]
Span = tuple[int, int]


def train_vocabulary(
    analyses: Iterable[Analysis], size: int | None = None, granularity: str = SUBWORD
) -> list[str]:
    """Learn at most `size` pieces. Subwords always hold the corpus's whole alphabet."""
    units = find_granularity(granularity)
    forms = [
        unit.form
        for analysis in analyses
        for word, morphemes in analysis
        for unit in units(word.text, morphemes)
        if REPLACEMENT not in unit.form
    ]
    if granularity == SUBWORD:
        return _train_wordpiece(forms, size or SUBWORD_VOCAB_SIZE)
    common = [form for form, count in Counter(forms).most_common() if count >= MIN_COUNT]
    return list(dict.fromkeys([PAD, UNK, *common]))[: size or WHOLE_VOCAB_SIZE]


def _train_wordpiece(forms: list[str], size: int) -> list[str]:
    # The trainer numbers continuations in hash order and breaks ties by number. Naming them
    # beforehand makes the vocabulary the same in every run.
    continuations = sorted({f"##{letter}" for form in set(forms) for letter in form[1:]})
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=MIN_COUNT,
        special_tokens=[PAD, UNK, *continuations],
        show_progress=False,
    )
    tokenizer = Tokenizer(models.WordPiece(unk_token=UNK))
    tokenizer.train_from_iterator(forms, trainer)
    ids = tokenizer.get_vocab()
    pieces = sorted(ids, key=ids.__getitem__)
    return [piece for piece in pieces if len(piece.removeprefix("##")) <= MAX_PIECE_LENGTH]


class Encoder:
    """Encodes analyses with one vocabulary, and remembers the eojeols that it meets most."""

    def __init__(self, pieces: list[str], granularity: str = SUBWORD) -> None:
        self.pieces = pieces
        self._units = find_granularity(granularity)
        self._split = self._subwords if granularity == SUBWORD else self._whole
        self.ids = {piece: index for index, piece in enumerate(pieces)}
        self._wordpiece = models.WordPiece(self.ids, unk_token=UNK)
        self._eojeol = functools.lru_cache(maxsize=50_000)(self._encode_eojeol)

    def encode(self, analysis: Analysis, offsets: bool = False) -> Encoding:
        """A text without a word gets one masked token, so that it still has a shape."""
        encoded = [self._eojeol(word.text, morphemes) for word, morphemes in analysis]
        rows = np.concatenate([rows for rows, _ in encoded] or [np.zeros((1, ROW_WIDTH), np.int32)])
        encoding = {name: rows[:, column] for name, column in COLUMNS.items()}
        if offsets:
            spans = [
                (word.starts[start], word.ends[end - 1])
                for (word, _), (_, spans) in zip(analysis, encoded, strict=True)
                for start, end in spans
            ]
            encoding["offset_mapping"] = np.array(spans or [(0, 0)], np.int32)
        return encoding

    def _encode_eojeol(
        self, text: str, morphemes: tuple[Morpheme, ...]
    ) -> tuple[np.ndarray, list[Span]]:
        tokens = [(u.tag, *token) for u in self._units(text, morphemes) for token in self._split(u)]
        rows = np.zeros((len(tokens), ROW_WIDTH), np.int32)
        owned = 0  # A character that tokens share belongs to the first of them.
        for row, (tag, piece, (_, end)) in zip(rows, tokens, strict=True):
            letters = [ord(letter) for letter in text[owned:end][:MAX_PIECE_LENGTH]]
            row[: 4 + len(letters)] = [piece, 1, tag_id(tag), 0, *letters]
            owned = end
        rows[-1, COLUMNS["eojeol_ends"]] = 1
        rows[-1, COLUMNS["morphology"]] = morphology_of(text, morphemes)
        return rows, [span for _, _, span in tokens]

    def _whole(self, unit: Morpheme) -> Iterator[tuple[int, Span]]:
        # A user's own "[PAD]" is piece 0, and must not pass for padding.
        yield self.ids.get(unit.form) or self.ids[UNK], (unit.start, unit.end)

    def _subwords(self, morpheme: Morpheme) -> Iterator[tuple[int, Span]]:
        form, _, start, end = morpheme
        unknown = self.ids[UNK]
        ids = [token.id for token in self._wordpiece.tokenize(form)]
        lengths = [len(self.pieces[piece].removeprefix("##")) for piece in ids]
        # One new letter makes WordPiece give up a whole form, and users write "##" themselves.
        if unknown in ids or self.ids[PAD] in ids or sum(lengths) != len(form):
            spelled = [form[0], *(f"##{letter}" for letter in form[1:])]
            ids, lengths = [self.ids.get(piece, unknown) for piece in spelled], [1] * len(form)
        at = start
        for piece, length in zip(ids, lengths, strict=True):
            # The pieces of a contracted form cannot be told apart in the text.
            yield piece, (at, at + length) if len(form) == end - start else (start, end)
            at += length
