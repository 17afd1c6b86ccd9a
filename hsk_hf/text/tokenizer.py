"""The paper's five granularities: what an eojeol is cut into before it meets the vocabulary."""

import functools
import itertools
import random
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import regex
import tokenizers
from tokenizers import models, trainers

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE, TokenizerConfig
from hsk_hf.errors import InputError, choose
from hsk_hf.text.analysis import Analysis, analyze_cached, read, read_cached
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.document import chunks_of
from hsk_hf.text.encoding import (
    MAX_PIECE_LENGTH,
    PAD,
    RAW_UNIT,
    UNK,
    Encoded,
    Encoding,
    Extent,
    ForeignVocabulary,
    Pieces,
    RawVocabulary,
    Token,
    encode_raw,
    rows_of,
)
from hsk_hf.text.markup import plain_text
from hsk_hf.text.morphology import morphology_of
from hsk_hf.text.tags import Morpheme, whole
from hsk_hf.text.words import REPLACEMENT, check_texts, split_words

Units = tuple[Morpheme, ...]


def _jamo(text: str, morphemes: Units) -> Units:
    return tuple(
        syllable._replace(form=jamo)
        for syllable in _syllables(text, morphemes)
        for jamo in unicodedata.normalize("NFD", syllable.form)
    )


def _syllables(text: str, morphemes: Units) -> Units:
    """Each letter as written, with the tag of the last morpheme that it spells."""
    tags = {at: one.tag for one in morphemes for at in range(one.start, one.end)}
    return tuple(Morpheme(letter, tags[at], at, at + 1) for at, letter in enumerate(text))


def _morphemes(text: str, morphemes: Units) -> Units:
    return morphemes


def _eojeol(text: str, morphemes: Units) -> Units:
    return (Morpheme(text, morphemes[-1].tag, 0, len(text)),)


# Its units are morphemes, which WordPiece cuts further. Any other unit is one token.
SUBWORD = "subword"
GRANULARITIES: dict[str, Callable[[str, Units], Units]] = {
    "jamo": _jamo,
    "syllable": _syllables,
    SUBWORD: _morphemes,
    "morpheme": _morphemes,
    "eojeol": _eojeol,
}


def find_granularity(name: str) -> Callable[[str, Units], Units]:
    return choose("the granularity", name, GRANULARITIES)


MIN_COUNT = 2
SUBWORD_VOCAB_SIZE = 8000
# Other units cannot be spelled from pieces, so one that is left out is unknown.
WHOLE_VOCAB_SIZE = 50_000
# How much text the analyser reads for a vocabulary that is matched on raw text.
SAMPLE_CHARACTERS = 250_000
_RAW_UNIT = regex.compile(RAW_UNIT)


def learn_pieces(
    texts: Sequence[str], config: TokenizerConfig, size: int | None = None
) -> list[str]:
    if config.granularity == SUBWORD and not config.analyzes:
        return train_raw_vocabulary(texts, config, size)
    return train_vocabulary(read_cached(texts, config), size, config.granularity)


def train_vocabulary(
    analyses: Iterable[Analysis], size: int | None = None, granularity: str = SUBWORD
) -> list[str]:
    """Learn at most `size` pieces. Subwords always hold the corpus's whole alphabet."""
    units = find_granularity(granularity)
    forms = Counter(
        unit.form
        for analysis in analyses
        for word, morphemes in analysis
        for unit in units(word.text, morphemes)
        if REPLACEMENT not in unit.form
    )
    if granularity == SUBWORD:
        return _train_wordpiece(forms, size or SUBWORD_VOCAB_SIZE)
    common = [form for form, count in forms.most_common() if count >= MIN_COUNT]
    return list(dict.fromkeys([PAD, UNK, *common]))[: size or WHOLE_VOCAB_SIZE]


def train_raw_vocabulary(
    texts: Sequence[str],
    config: TokenizerConfig,
    size: int | None = None,
    sampled: int = SAMPLE_CHARACTERS,
) -> list[str]:
    """Learn pieces that are matched on raw text, and end where the morphemes of a sample do.

    The analyser restores stems, as 오 in 왔다, so it is its cuts that count and not its forms.
    """
    shuffled = random.Random(0).sample(list(texts), len(texts))
    before = itertools.accumulate(map(len, shuffled), initial=0)
    sample = [one for one, at in zip(shuffled, before, strict=False) if at < sampled]
    analyses = analyze_cached(sample, config.analyzer, config)
    units = Counter(
        unit
        for analysis in analyses
        for word, morphemes in analysis
        for unit in _surface_units(word.text, morphemes)
        if REPLACEMENT not in unit[0]
    )
    forms = Counter(form for form, _ in units.elements())
    size = size or SUBWORD_VOCAB_SIZE
    pieces = _train_wordpiece(forms, size)
    wordpiece = models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token=UNK)
    used: Counter[str] = Counter()
    for (form, is_inside), count in units.items():
        first, *rest = (token.value for token in wordpiece.tokenize(form))
        used.update(dict.fromkeys([f"##{first}" if is_inside else first, *rest], count))
    written = " ".join({word: None for text in texts for word in plain_text(text).split()})
    words = (word.text for word in split_words(written, config))
    spelled = (unit for word in words for unit in _RAW_UNIT.findall(word) if unit != REPLACEMENT)
    alphabet = {"##" * bool(at) + one for unit in spelled for at, one in enumerate(unit)}
    common = [piece for piece, _ in used.most_common() if UNK not in piece]
    found = list(dict.fromkeys([PAD, UNK, *sorted(alphabet), *common]))
    return found[: max(size, len(alphabet) + 2)]


def _surface_units(text: str, morphemes: tuple[Morpheme, ...]) -> Iterator[tuple[str, bool]]:
    """Yield the letters of each morpheme, and whether they continue a run of letters."""
    starts = {unit.start() for unit in _RAW_UNIT.finditer(text)}
    cuts = sorted({*starts, *(one.start for one in morphemes), len(text)})
    return ((text[start:end], start not in starts) for start, end in itertools.pairwise(cuts))


def _train_wordpiece(forms: Counter[str], size: int) -> list[str]:
    # The trainer numbers continuations in hash order and breaks ties by number. Naming them
    # beforehand makes the vocabulary the same in every run.
    continuations = sorted({f"##{letter}" for form in forms for letter in form[1:]})
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=MIN_COUNT,
        special_tokens=[PAD, UNK, *continuations],
        show_progress=False,
    )
    tokenizer = tokenizers.Tokenizer(models.WordPiece(unk_token=UNK))
    tokenizer.train_from_iterator(forms.elements(), trainer)
    ids = tokenizer.get_vocab()
    pieces = sorted(ids, key=ids.__getitem__)
    return [piece for piece in pieces if len(piece.removeprefix("##")) <= MAX_PIECE_LENGTH]


class Vocabulary:
    """Our own pieces, matched on the units that an analyser found."""

    def __init__(self, pieces: list[str], granularity: str = SUBWORD) -> None:
        self.pieces = pieces
        self.ids = {piece: index for index, piece in enumerate(pieces)}
        self._units = find_granularity(granularity)
        self._split = self._subwords if granularity == SUBWORD else self._whole
        self._wordpiece = models.WordPiece(self.ids, unk_token=UNK)

    def tokens(self, text: str, morphemes: tuple[Morpheme, ...]) -> list[Token]:
        return [(u.tag, *token) for u in self._units(text, morphemes) for token in self._split(u)]

    def _whole(self, unit: Morpheme) -> Iterator[tuple[int, Extent]]:
        # A user's own "[PAD]" is piece 0, and must not pass for padding.
        yield self.ids.get(unit.form) or self.ids[UNK], (unit.start, unit.end)

    def _subwords(self, morpheme: Morpheme) -> Iterator[tuple[int, Extent]]:
        form, _, start, end = morpheme
        if form.isalnum() and (piece := self.ids.get(form)):  # Most forms are one piece.
            yield piece, (start, end)
            return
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
            self.vocabulary = RawVocabulary(pieces.splitlines())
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
