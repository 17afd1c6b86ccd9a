"""Train a vocabulary, and cut eojeols into its pieces."""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import regex
from tokenizers import Tokenizer, models, trainers

from hsk_hf.config import TokenizerConfig
from hsk_hf.text.analysis import Analysis
from hsk_hf.text.cache import analyze_cached, read_cached
from hsk_hf.text.tags import Morpheme
from hsk_hf.text.words import REPLACEMENT, split_words
from hsk_hf.tokens.granularities import SUBWORD, find_granularity
from hsk_hf.tokens.raw import RAW_UNIT
from hsk_hf.tokens.rows import MAX_PIECE_LENGTH, PAD, UNK, Extent, Token

MIN_COUNT = 2
SUBWORD_VOCAB_SIZE = 8000
# Other units cannot be spelled from pieces, so one that is left out is unknown.
WHOLE_VOCAB_SIZE = 50_000
# How much text the analyser reads for a vocabulary that is matched on raw text.
SAMPLE_CHARACTERS = 250_000
_RAW_UNIT = regex.compile(RAW_UNIT)


def learn_pieces(
    texts: Sequence[str], reading: TokenizerConfig, size: int | None = None
) -> list[str]:
    if reading.granularity == SUBWORD and not reading.analyzes:
        return train_raw_vocabulary(texts, reading, size)
    return train_vocabulary(read_cached(texts, reading), size, reading.granularity)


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
    texts: Sequence[str], reading: TokenizerConfig, size: int | None = None
) -> list[str]:
    """Learn pieces that are matched on raw text, and end where the morphemes of a sample do.

    The analyser restores stems, as 오 in 왔다, so it is its cuts that count and not its forms.
    """
    shuffled = random.Random(0).sample(list(texts), len(texts))
    before = itertools.accumulate(map(len, shuffled), initial=0)
    sample = [one for one, at in zip(shuffled, before, strict=False) if at < SAMPLE_CHARACTERS]
    analyses = analyze_cached(sample, reading.analyzer, reading.spelling)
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
    written = " ".join({word: None for text in texts for word in text.split()})
    words = (word.text for word in split_words(written, reading.spelling))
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
    tokenizer = Tokenizer(models.WordPiece(unk_token=UNK))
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
