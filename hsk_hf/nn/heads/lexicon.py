"""A linear path from the letters of a text to its logits, beside the hierarchy.

Small corpora teach a network little about rare words. TF-IDF weights of letter n-grams keep that
evidence, and each n-gram's share of the logits belongs to the phrase that it begins in.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hsk_hf.nn.batch import Batch
from hsk_hf.nn.heads.interface import MIN_REMAINDER, pick
from hsk_hf.nn.layout import Groups, run_ends, sum_bags
from hsk_hf.nn.table import find_rows, has_edge, letter_runs, present

LEAD_LETTERS = 50  # A text's opening.


class Ngrams(NamedTuple):
    keys: Tensor  # Up to three code points, side by side in one integer.
    tokens: Tensor  # The token that each n-gram begins in.
    emphasis: Tensor


def ngrams(batch: Batch) -> Ngrams:
    """Runs of one to three letters, which ignore spacing, and the edges of each eojeol.

    Korean spacing varies from writer to writer, and changes only the edges.
    """
    (points, tokens), layout = batch.spelling, batch.layout
    texts = Groups(run_ends(layout.texts.index[tokens]))
    joined, spaced = letter_runs(points, torch.stack([texts.ends, batch.letters.closes])).unbind()
    keys = torch.cat([joined * ~has_edge(joined), spaced * has_edge(spaced)], 1)
    places, starts = present(keys)
    emphasis = layout.emphasis(texts, layout.texts.index[tokens], LEAD_LETTERS, usual=1)
    return Ngrams(keys.flatten()[places], tokens[starts], emphasis[starts])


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


class LexiconOutput:
    def __init__(self, lexicon: Lexicon, batch: Batch) -> None:
        keys, tokens, emphasis = ngrams(batch)
        rows, known = find_rows(lexicon.keys, keys)
        self._rows, self._tokens, self._texts = rows, tokens[known], batch.layout.texts
        self._weight = lexicon.weight.float()
        texts = self._texts.index[self._tokens]
        _, same, counts = (texts * len(lexicon.keys) + rows).unique(
            return_inverse=True, return_counts=True
        )
        counts = counts[same]
        # Each occurrence's part of its n-gram's value, and then that whole value.
        values = (1 + counts.log()) / counts * emphasis[known] * lexicon.salience[rows]
        squares = values * torch.zeros_like(values).index_add(0, same, values)[same]
        totals = values.new_zeros(self._texts.count).index_add(0, texts, squares)[texts]
        self._values, self._masses = lexicon.scale * values / totals.sqrt(), squares / totals
        self.logits = self._sum(texts, self._texts.count, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        return self._sum(self._tokens, self._texts.index.shape[0], columns)

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        owners = phrases.index[self._tokens]
        whole = pick(self.logits, columns)[self._texts.index[phrases.last]]
        mass = self._masses.new_zeros(phrases.count).index_add(0, owners, self._masses)
        remainder = (1 - mass).clamp(min=MIN_REMAINDER**2).sqrt()
        return (whole - self._sum(owners, phrases.count, columns)) / remainder[:, None]

    def _sum(self, bags: Tensor, count: int, columns: Tensor | None) -> Tensor:
        return sum_bags(pick(self._weight, columns), self._rows, bags, count, self._values)
