"""Train a vocabulary, and cut eojeols into its pieces."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tokenizers import Tokenizer, models, trainers

from hsk_hf.text.analysis import Analysis, Morpheme
from hsk_hf.text.words import REPLACEMENT
from hsk_hf.tokens.granularities import SUBWORD, find_granularity

PAD, UNK = "[PAD]", "[UNK]"
MAX_PIECE_LENGTH = 8
MIN_COUNT = 2
SUBWORD_VOCAB_SIZE = 8000
# Other units cannot be spelled from pieces, so one that is left out is unknown.
WHOLE_VOCAB_SIZE = 50_000

Extent = tuple[int, int]  # A start and an end inside an eojeol.
Token = tuple[str, int, Extent]  # A tag, a piece and its place.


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
    """Our own pieces, learned from the user's texts."""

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
