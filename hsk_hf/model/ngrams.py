"""The base's large, cheap table: an embedding for each common character n-gram (1 to 3).

An eojeol's embedding sums those of its n-grams, so new words, slang and other spellings get one,
and the table serves any analyser and any vocabulary.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.packing import Letters, bag_offsets, constant, number

EDGE = ord(" ")
CODE_POINT_BITS = 21
# Digits, Latin letters, Hanja and Hangul syllables. All else counts as a mark: ".", "ㅋ", "♥".
LETTER_RANGES = (("0", "9"), ("A", "Z"), ("a", "z"), ("\u4e00", "\u9fff"), ("가", "힣"))
# The table reads these as marks too, but they spell words: other alphabets, kana and rare Hanja.
OTHER_SCRIPTS = (
    *(("\xd8", "\xf6"), ("\xf8", "\u02af"), ("\u0370", "\u10ff"), ("\u3041", "\u30fa")),
    *(("\u3400", "\u4dbf"), ("\U00020000", "\U0003ffff")),
)
KINDS = 5  # Of n-grams that may begin at a letter.
MANY_KEYS = 1000  # From here on it pays to handle each distinct key only once.
LEVELS = 16  # Two values share a byte.
MIDDLE = (LEVELS - 1) / 2
# Sixteen even steps of this many standard deviations lose least of a normal variable (Max 1960).
STEP = 0.335


def ngram_keys(letters: Tensor, closes: Tensor) -> Tensor:
    """Return [..., letters, 5]: the keys of the n-grams that begin at each letter, or zero.

    An n-gram has one to three letters, stays inside its word, and may include the word's edge.
    `closes` flags each word's last letter, and may hold several ways to space the letters.
    """
    numbers = EDGE, 2**CODE_POINT_BITS, EDGE * 2**CODE_POINT_BITS, EDGE * 4**CODE_POINT_BITS
    edge, base, opening_one, opening_two = (number(x, letters.device) for x in numbers)
    opens = functional.pad(closes, (1, 0), value=True)[..., :-1]
    second = torch.where(closes, edge, _next(letters))
    pair = letters * base + second
    keys = [
        letters.expand_as(pair),
        pair,
        (pair * base + _next(second)).masked_fill(closes, 0),
        (letters + opening_one) * opens,
        (pair + opening_two) * opens,
    ]
    return torch.stack(keys, -1)


def has_edge(closes: Tensor) -> Tensor:
    """Return [..., letters, 5]: whether each n-gram of `ngram_keys` includes its word's edge."""
    always = torch.ones_like(closes)
    return torch.stack([~always, closes, _next(closes), always, always], -1)


def _within(points: Tensor, ranges: tuple[tuple[str, str], ...]) -> Tensor:
    table = _membership(ranges, points.device)
    return table.index_select(0, points.clamp(max=table.shape[0] - 1))


@constant
def _membership(ranges: tuple[tuple[str, str], ...], device: torch.device) -> Tensor:
    """Return for each code point, up to one past the last range, whether a range holds it."""
    table = np.zeros(ord(max(ranges)[1]) + 2, bool)
    for low, high in ranges:
        table[ord(low) : ord(high) + 1] = True
    return torch.from_numpy(table).to(device)


def has_letters(letters: Letters) -> Tensor:
    """For each eojeol, whether it holds more than marks."""
    is_letter = _within(letters.points, LETTER_RANGES + OTHER_SCRIPTS).float()
    return is_letter.new_zeros(letters.words).index_add(0, letters.eojeols, is_letter) > 0


def _keys_apart_from_marks(letters: Tensor, word_ends: Tensor) -> Tensor:
    """Marks form words of their own, so that "좋다" and "좋다ㅋㅋ" end alike."""
    letters = letters.long()
    is_letter = _within(letters, LETTER_RANGES)
    return ngram_keys(letters, word_ends | (is_letter != _next(is_letter)))


class Lookups(NamedTuple):
    """The n-grams that the table looks up."""

    keys: Tensor
    eojeols: Tensor  # The eojeol that each n-gram begins in, ascending.
    words: int  # Eojeols.
    weights: Tensor | None = None
    columns: Tensor | None = None  # Of `across_spaces`: below `KINDS` for a written n-gram.

    @classmethod
    def of(cls, letters: Letters) -> "Lookups":
        keys = _keys_apart_from_marks(letters.points, letters.closes)
        keys, starts, _ = present(keys)
        return cls(keys, letters.eojeols.index_select(0, starts), letters.words)

    @classmethod
    def across_spaces(cls, letters: Letters, text_ends: Tensor, share: float) -> "Lookups":
        """Return the n-grams as written, and for `share` those of the texts without spaces."""
        closes = letters.closes
        ends = torch.stack([closes, closes & text_ends.index_select(0, letters.eojeols)])
        spaced, joined = _keys_apart_from_marks(letters.points, ends).unbind()
        differs = spaced != joined
        keys, starts, places = present(torch.cat([spaced, joined * differs], 1))
        shares = differs * number(float(share), keys.device)
        weights = torch.cat([number(1.0, keys.device) - shares, shares], 1)
        weights = weights.flatten().index_select(0, places)
        eojeols = letters.eojeols.index_select(0, starts)
        return cls(keys, eojeols, letters.words, weights, places % (2 * KINDS))

    def as_written(self) -> "Lookups":
        """From the result of `across_spaces`, return that of `of`."""
        assert self.columns is not None
        kept = (self.columns < KINDS).nonzero().flatten()
        keys, eojeols = (column.index_select(0, kept) for column in (self.keys, self.eojeols))
        return Lookups(keys, eojeols, self.words)


def present(table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the values of `table` that are not zero, their rows, and their flattened places."""
    places = (values := table.flatten()).nonzero().flatten()
    rows = places.div(number(table.shape[1], table.device), rounding_mode="trunc")
    return values.index_select(0, places), rows, places


def _next(items: Tensor) -> Tensor:
    return functional.pad(items, (0, 1))[..., 1:]


def spell(key: int) -> str:
    """Return the n-gram that a key stands for, with a space for an edge."""
    points = (key >> shift * CODE_POINT_BITS & 2**CODE_POINT_BITS - 1 for shift in (2, 1, 0))
    return "".join(chr(point) for point in points if point)


def find_rows(known: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of the sorted keys `known` that hold `keys`, and which keys were found."""
    if len(keys) < MANY_KEYS:
        rows = torch.searchsorted(known, keys)
    else:  # Fewer searches, in order, stay in the processor's cache.
        distinct, places = keys.unique(return_inverse=True)
        rows = torch.searchsorted(known, distinct).index_select(0, places)
    rows.clamp_(max=len(known) - 1)
    hits = (known.index_select(0, rows) == keys).nonzero().flatten()
    return rows.index_select(0, hits), hits


def _levels(codes: Tensor) -> Tensor:
    """Return the values in `codes` as multiples of their rows' steps."""
    shift, mask = (number(x, codes.device, torch.uint8) for x in (4, LEVELS - 1))
    return torch.cat([codes >> shift, codes & mask], 1).float().sub_(number(MIDDLE, codes.device))


class View(nn.Module):
    """Frozen vectors from one source, in four bits a value."""

    codes: Tensor
    steps: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.register_buffer("codes", torch.zeros(rows, width // 2, dtype=torch.uint8))
        self.register_buffer("steps", torch.zeros(rows))

    def store(self, vectors: Tensor) -> None:
        self.steps = STEP * vectors.square().mean(1).sqrt()
        levels = (vectors / self.steps[:, None].clamp(min=1e-12) + LEVELS / 2).floor()
        high, low = levels.clamp(0, LEVELS - 1).to(torch.uint8).chunk(2, 1)
        self.codes = high * LEVELS + low

    def forward(self, rows: Tensor) -> Tensor:
        codes, steps = self.codes.index_select(0, rows), self.steps.index_select(0, rows)
        return _levels(codes).mul_(steps.unsqueeze(1))


class LetterTable(nn.Module):
    keys: Tensor

    def __init__(self, rows: int, widths: dict[str, int]) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(rows, dtype=torch.long))  # Sorted.
        self.views = nn.ModuleDict({name: View(rows, width) for name, width in widths.items()})

    def view(self, name: str) -> View:
        return cast(View, self.views[name])

    def forward(self, ngrams: Lookups) -> list[Tensor]:
        """Return each view's [eojeols, width]."""
        rows, hits = find_rows(self.keys, ngrams.keys)
        weights = None if ngrams.weights is None else ngrams.weights.index_select(0, hits)
        return self.sum_rows(rows, ngrams.eojeols.index_select(0, hits), ngrams.words, weights)

    def sum_rows(
        self,
        rows: Tensor,
        eojeols: Tensor,
        count: int,
        weights: Tensor | None = None,
        names: list[str] | None = None,
    ) -> list[Tensor]:
        return _sum_views(map(self.view, names or self.views), rows, eojeols, count, weights)


def _sum_views(
    views: Iterable[View], rows: Tensor, bags: Tensor, count: int, weights: Tensor | None
) -> list[Tensor]:
    if len(rows) < MANY_KEYS:
        distinct, rows = rows, torch.arange(len(rows), device=rows.device)
    else:
        distinct, rows = rows.unique(return_inverse=True)
    offsets = bag_offsets(bags, count)
    return [
        functional.embedding_bag(
            rows, view(distinct), offsets, mode="sum", per_sample_weights=weights
        )
        for view in views
    ]


class LazyView:
    """Stands for a view's [eojeols, width] of a long text, and computes the rows asked for."""

    def __init__(self, table: LetterTable, view: Any, ngrams: Lookups, dtype: torch.dtype) -> None:
        self._keys, self._view, self._ngrams, self._dtype = table.keys, view, ngrams, dtype
        self.shape = ngrams.words, 2 * view.codes.shape[1]

    def __getitem__(self, eojeols: slice) -> Tensor:
        ngrams, (start, stop, _) = self._ngrams, eojeols.indices(self.shape[0])
        own = slice(
            *torch.searchsorted(ngrams.eojeols, ngrams.keys.new_tensor([start, stop])).tolist()
        )
        rows, hits = find_rows(self._keys, ngrams.keys[own])
        weights = None if ngrams.weights is None else ngrams.weights[own][hits]
        bags = ngrams.eojeols[own][hits] - start
        return _sum_views([self._view], rows, bags, stop - start, weights)[0].to(self._dtype)


def soft_normalize(vectors: Tensor) -> Tensor:
    """Bound the vectors' size, and keep the small ones, of particles and marks, small."""
    if torch.compiler.is_exporting():  # One node there, but several times as slow here.
        return functional.rms_norm(vectors, vectors.shape[-1:], eps=1.0)
    lengths = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    one = number(1.0, vectors.device)
    return vectors * one.addcmul(lengths, lengths, value=1 / vectors.shape[-1]).rsqrt()
