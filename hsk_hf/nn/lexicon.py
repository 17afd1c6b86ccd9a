"""A linear path from the letters of a text to its logits, beside the hierarchy.

Small corpora teach a network little about rare words. TF-IDF weights of letter n-grams keep that
evidence, and each n-gram's share of the logits belongs to the phrase that it begins in.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hsk_hf.nn.layout import Groups, Layout

SPACE = ord(" ")
CODE_POINT_BITS = 21


class Ngrams(NamedTuple):
    keys: Tensor  # Up to three code points, side by side in one integer.
    tokens: Tensor  # The token that each n-gram begins in.


def ngrams(char_ids: Tensor, layout: Layout) -> Ngrams:
    """Runs of one to three letters, with a space around every eojeol."""
    opens_text = layout.texts.offset == 0
    spaced = torch.cat(
        [SPACE * opens_text[:, None], char_ids.long(), SPACE * layout.eojeols.ends[:, None]], 1
    )
    tokens, columns = spaced.nonzero(as_tuple=True)
    letters = spaced[tokens, columns][:, None]
    text = layout.texts.index[tokens]
    texts = Groups(torch.cat([text.diff() > 0, text.new_ones(1, dtype=torch.bool)]))
    second, third = texts.shift(letters, 1), texts.shift(letters, 2)
    pairs = letters << CODE_POINT_BITS | second
    triples = pairs << CODE_POINT_BITS | third
    keys = torch.cat([letters * (letters != SPACE), pairs * (second > 0), triples * (third > 0)], 1)
    # An n-gram that opens with a space is about the word after it.
    owners = torch.where(
        (letters == SPACE) & (second > 0), tokens.roll(-1)[:, None], tokens[:, None]
    )
    return Ngrams(keys[keys > 0], owners.expand_as(keys)[keys > 0])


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
        shares = self.weight.new_zeros(len(char_ids), self.weight.shape[1], dtype=torch.float)
        if not len(self.keys):
            return shares
        keys, tokens = ngrams(char_ids, layout)
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        known = self.keys[rows] == keys
        rows, tokens = rows[known], tokens[known]
        texts = layout.texts.index[tokens]
        _, same, counts = (texts * len(self.keys) + rows).unique(
            return_inverse=True, return_counts=True
        )
        counts = counts[same]
        values = (1 + counts.log()) * self.salience[rows]
        norms = values.new_zeros(len(layout.texts)).index_add(0, texts, values**2 / counts).sqrt()
        values = self.scale * values / counts / norms[texts]
        return shares.index_add(0, tokens, values[:, None] * self.weight[rows])
