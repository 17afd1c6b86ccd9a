"""The base's large, cheap table: a vector for each common run of one to three letters.

An eojeol's vector is the sum over its runs, so new words, slang and other spellings get one too,
and the table serves any analyser and any vocabulary.
"""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from hsk_hf.nn.layout import Letters, sum_bags

EDGE = ord(" ")
CODE_POINT_BITS = 21
# Digits, Latin letters, Hanja and Hangul syllables. All else counts as a mark: ".", "ㅋ", "♥".
LETTER_RANGES = (("0", "9"), ("A", "Z"), ("a", "z"), ("\u4e00", "\u9fff"), ("가", "힣"))
LEVELS = 16  # Two values share a byte.
# Sixteen even steps of this many standard deviations lose least of a normal variable (Max 1960).
STEP = 0.335


def word_ngrams(letters: Tensor, word_ends: Tensor) -> tuple[Tensor, Tensor]:
    """Return the keys of the runs in `letters`, and the letter that each begins at.

    A run stays inside its word, and may include the word's edge. Marks form words of their own,
    so that "좋다" and "좋다ㅋㅋ" end alike.
    """
    letters = letters.long()
    is_letter = torch.zeros_like(word_ends)
    for low, high in LETTER_RANGES:
        is_letter = is_letter | ((letters >= ord(low)) & (letters <= ord(high)))
    closes = word_ends | (is_letter != _next(is_letter))
    opens = torch.cat([closes.new_ones(1), closes])[:-1]
    second = torch.where(closes, EDGE, _next(letters))
    pair = letters * 2**CODE_POINT_BITS + second
    keys = torch.stack(
        [
            letters,
            pair,
            (pair * 2**CODE_POINT_BITS + _next(second)) * ~closes,
            (EDGE * 2**CODE_POINT_BITS + letters) * opens,
            (EDGE * 4**CODE_POINT_BITS + pair) * opens,
        ],
        1,
    )
    starts, kinds = keys.nonzero(as_tuple=True)
    return keys[starts, kinds], starts


class Runs(NamedTuple):
    keys: Tensor
    eojeols: Tensor  # The eojeol of each run, ascending.
    words: int  # Eojeols.

    @classmethod
    def of(cls, letters: Letters) -> "Runs":
        keys, starts = word_ngrams(letters.points, letters.closes)
        return cls(keys, letters.eojeols[starts], letters.words)


def _next(items: Tensor) -> Tensor:
    return torch.cat([items, items.new_zeros(1)])[1:]


def spell(key: int) -> str:
    """The run that a key stands for, with a space for an edge."""
    points = (key >> shift * CODE_POINT_BITS & 2**CODE_POINT_BITS - 1 for shift in (2, 1, 0))
    return "".join(chr(point) for point in points if point)


def find_rows(known: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of the sorted keys `known` that hold `keys`, and which keys were found."""
    rows = torch.searchsorted(known, keys).clamp(max=known.shape[0] - 1)
    found = (known[rows] == keys).nonzero()[:, 0]
    return rows[found], found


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
        if torch.compiler.is_exporting():  # The exporter cannot shift bytes.
            high = (codes.float() / LEVELS).floor()
            levels = torch.cat([high, codes.float() - LEVELS * high], 1)
        else:
            levels = torch.cat([codes >> 4, codes & 15], 1).float()
        return levels.sub_((LEVELS - 1) / 2).mul_(steps[:, None].float())


class LetterTable(nn.Module):
    keys: Tensor

    def __init__(self, rows: int, widths: dict[str, int]) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(rows, dtype=torch.long))  # Sorted.
        self.views = nn.ModuleDict({name: View(rows, width) for name, width in widths.items()})

    def view(self, name: str) -> View:
        return cast(View, self.views[name])

    def forward(self, runs: Runs) -> list[Tensor]:
        """Return each view's [eojeols, width]."""
        rows, found = find_rows(self.keys, runs.keys)
        return self.sum_rows(rows, runs.eojeols[found], runs.words)

    def sum_rows(self, rows: Tensor, eojeols: Tensor, count: int) -> list[Tensor]:
        distinct, rows = rows.unique(return_inverse=True)
        return [sum_bags(view(distinct), rows, eojeols, count) for view in self.views.values()]


def squash(vectors: Tensor) -> Tensor:
    """Bound the vectors' size, and keep the small ones, of particles and marks, small."""
    return vectors * (vectors.square().mean(-1, keepdim=True) + 1).rsqrt()
