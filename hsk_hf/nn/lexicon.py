"""A linear path from the letters of a text to its logits, beside the hierarchy.

Small corpora teach a network little about rare words. TF-IDF weights of letter n-grams keep that
evidence, and each n-gram's share of the logits belongs to the phrase that it begins in.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hsk_hf.nn.layout import Groups, Layout

SPACE = ord(" ")
CODE_POINT_BITS = 21
# A document's opening is often its title. These first letters count double, and then that fades.
LEAD_LETTERS = 50


class Ngrams(NamedTuple):
    keys: Tensor  # Up to three code points, side by side in one integer.
    tokens: Tensor  # The token that each n-gram begins in.
    emphasis: Tensor


def ngrams(char_ids: Tensor, layout: Layout) -> Ngrams:
    """Runs of one to three letters, which ignore spacing, and the edges of each eojeol.

    Korean spacing varies from writer to writer, and changes only the edges.
    """
    tokens, columns = char_ids.nonzero(as_tuple=True)
    letters = char_ids[tokens, columns].long()[:, None]
    texts, eojeols = (_runs(groups.index[tokens]) for groups in (layout.texts, layout.eojeols))
    second, third = texts.shift(letters, 1), texts.shift(letters, 2)
    opens, closes = (eojeols.offset == 0)[:, None], eojeols.ends[:, None]
    space = torch.full_like(letters, SPACE)
    following = torch.where(closes, space, second)
    keys = torch.cat(
        [
            letters,
            _key(letters, second) * (second > 0),
            _key(letters, second, third) * (third > 0),
            _key(space, letters) * opens,
            _key(space, letters, following) * opens,
            _key(letters, space) * closes,
            _key(letters, second, space) * eojeols.shift(closes, 1),
        ],
        1,
    )
    starts, kinds = keys.nonzero(as_tuple=True)
    emphasis = 1 + (LEAD_LETTERS / (texts.offset + 1)).clamp(max=1) ** 2
    return Ngrams(keys[starts, kinds], tokens[starts], emphasis[starts])


def _runs(index: Tensor) -> Groups:
    return Groups(index.diff(append=index.new_full((1,), -1)) != 0)


def _key(*letters: Tensor) -> Tensor:
    return functools.reduce(lambda key, letter: key << CODE_POINT_BITS | letter, letters)


class Lexicon(nn.Module):
    keys: Tensor
    salience: Tensor
    weight: Tensor
    scale: Tensor

    def __init__(self, size: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(size, dtype=torch.long))  # Sorted.
        self.register_buffer("salience", torch.zeros(size))
        self.register_buffer("weight", torch.zeros(size, labels))
        self.register_buffer("scale", torch.zeros(()))

    def forward(self, char_ids: Tensor, layout: Layout) -> Tensor:
        """Return each token's share of the logits, [tokens, labels]."""
        shares = self.weight.new_zeros(char_ids.shape[0], self.weight.shape[1], dtype=torch.float)
        if not len(self.keys):
            return shares
        keys, tokens, emphasis = ngrams(char_ids, layout)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        known = (self.keys[rows] == keys).nonzero()[:, 0]
        rows, tokens, emphasis = rows[known], tokens[known], emphasis[known]
        texts = layout.texts.index[tokens]
        _, same, counts = (texts * len(self.keys) + rows).unique(
            return_inverse=True, return_counts=True
        )
        counts = counts[same]
        # Each occurrence's part of its n-gram's value, and then that whole value.
        values = (1 + counts.log()) / counts * emphasis * self.salience[rows]
        wholes = torch.zeros_like(values).index_add(0, same, values)[same]
        norms = values.new_zeros(layout.texts.count).index_add(0, texts, values * wholes).sqrt()
        values = self.scale * values / norms[texts]
        return shares.index_add(0, tokens, values[:, None] * self.weight[rows])
