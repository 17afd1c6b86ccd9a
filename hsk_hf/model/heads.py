"""The three heads whose logits are added up, and the test for unfamiliar texts.

Each head is a normalised sum over words, so its logits can be traced back to them in one pass.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.batches import Batch
from hsk_hf.model.ngrams import find_rows, has_edge, ngram_keys, present
from hsk_hf.model.packing import (
    ALL_ROWS,
    PART_ITEMS,
    Groups,
    Layout,
    add_up,
    constant,
    number,
    rows_of,
    run_ends,
    sum_bags,
)

# Where next to nothing of a text is left, its remains are not scaled up further than by this.
MIN_REMAINDER = 0.02
# The regions of a text that may have linear heads. The opening is often a title, and the last
# eojeol tells a question from a request.
TEXT, OPENING, ENDING = "text", "opening", "ending"
LEAD_EOJEOLS, LEAD_LETTERS = 15, 50  # The opening's length.


class HeadOutput(Protocol):
    """One head's output for a batch. `columns` picks labels; None is all of them."""

    logits: Tensor  # [texts, labels]

    def shares(self, columns: Tensor | None) -> Tensor:
        """[tokens, columns], which add up to each text's logits."""

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        """[phrases, columns]: a text's logits if the phrase were deleted and no context changed."""


def pick(values: Tensor, columns: Tensor | None) -> Tensor:
    return values if columns is None else values.index_select(1, columns)


class Phrases(NamedTuple):
    """The phrases of all rollouts, packed. A text's vector is the sum of its phrases' shares."""

    states: Tensor  # [phrases, hidden]
    shares: Tensor  # [phrases, hidden]
    tokens: Groups  # Tokens by phrase.
    texts: Groups  # Phrases by text.
    weights: Tensor  # [phrases, 1], which add up to one in each text.
    token_weights: Tensor  # [tokens, 1], which add up to one in each phrase.


class NetworkOutput:
    """The network's head: a linear layer on the weighted mean of the phrases.

    Deleting a phrase also changes the phrases that attended to it. `correction` holds two fitted
    factors for that: one on how far the phrase moves the mean, and one on its weight in the mean.
    """

    def __init__(
        self, phrases: Phrases, weight: Tensor, scale: Tensor, correction: Sequence[float]
    ) -> None:
        self._phrases, self._weight, self._scale, self._correction = (
            phrases,
            weight,
            scale,
            correction,
        )
        self.pooled = phrases.texts.sum(phrases.shares)
        self.logits = self._read(self.pooled, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        """A token has as much of its phrase's share as attention gave it."""
        phrases = self._phrases
        return phrases.tokens.spread(self._read(phrases.shares, columns)) * phrases.token_weights

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        pooled = self._phrases

        def without(rows: slice, _: Groups) -> Tensor:
            whole = self.pooled.index_select(0, rows_of(pooled.texts.index, rows))
            weights = rows_of(pooled.weights, rows)
            others = number(1.0, weights.device) - weights
            rest = (whole - rows_of(pooled.shares, rows)) / others.clamp(min=MIN_REMAINDER**2)
            moved, weighed = (number(float(x), weights.device) for x in self._correction)
            indirect = moved * (rest - whole) - weighed * weights * whole
            return self._read(rest.addcmul(others, indirect), columns)

        return pooled.texts.in_parts(without, 0)

    def _read(self, vectors: Tensor, columns: Tensor | None) -> Tensor:
        weight = self._weight if columns is None else self._weight.index_select(0, columns)
        return self._scale * functional.linear(vectors.to(weight.dtype), weight).float()


def in_region(layout: Layout, region: str) -> Tensor:
    """Return [eojeols], true for those that lie in the opening, or in the ending."""
    texts = layout.text_eojeols
    return texts.offset < LEAD_EOJEOLS if region == OPENING else texts.ends


class Ngrams(NamedTuple):
    keys: Tensor  # Up to three code points, side by side in one integer.
    tokens: Tensor  # The token that each n-gram begins in.
    emphasis: Tensor

    def within(self, layout: Layout, region: str) -> "Ngrams":
        """Return the n-grams that begin in the region."""
        if region == TEXT:
            return self
        is_inside = layout.eojeols.spread(in_region(layout, region)).index_select(0, self.tokens)
        kept = is_inside.nonzero().flatten()
        return Ngrams(*(column.index_select(0, kept) for column in self))


def ngrams(batch: Batch) -> Ngrams:
    """Return the character n-grams (1 to 3), across spaces, and those at each eojeol's edges.

    Korean spacing varies from writer to writer, and changes only the edges.
    """
    (points, tokens), layout, letters = batch.spelling, batch.layout, batch.letters
    text_ends = letters.closes & layout.text_eojeols.ends.index_select(0, letters.eojeols)
    closes = torch.stack([text_ends, letters.closes])
    is_wanted = has_edge(closes) ^ _is_first_of_two(points.device)
    keys, starts, _ = present((ngram_keys(points, closes) * is_wanted).transpose(0, 1).flatten(1))
    tokens = tokens.index_select(0, starts)
    if not layout.counts_lead:
        return Ngrams(keys, tokens, torch.ones_like(keys, dtype=torch.float))
    owners = layout.text_eojeols.index.index_select(0, letters.eojeols)
    emphasis = layout.emphasis(Groups(text_ends), owners, LEAD_LETTERS, usual=1)
    return Ngrams(keys, tokens, emphasis.index_select(0, starts))


@constant
def _is_first_of_two(device: torch.device) -> Tensor:
    return torch.tensor([True, False], device=device).view(2, 1, 1)


class Lexicon(nn.Module):
    """A linear head on TF-IDF weights of character n-grams. It remembers rare words."""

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
    def __init__(self, lexicon: Lexicon, occurrences: Ngrams, layout: Layout) -> None:
        keys, tokens, emphasis = occurrences
        rows, known = find_rows(lexicon.keys, keys)
        self._rows, self._tokens, self._texts = rows, tokens.index_select(0, known), layout.texts
        self._weight = lexicon.weight.float()
        texts, count = self._texts.index.index_select(0, self._tokens), self._texts.count
        _, same, counts = rows.add(texts, alpha=lexicon.keys.shape[0]).unique(
            return_inverse=True, return_counts=True
        )
        counts = counts.index_select(0, same).float()
        # Each occurrence's part of its n-gram's value, and then that whole value.
        values = (counts.log() + number(1.0, keys.device)) / counts
        values = values * emphasis.index_select(0, known) * lexicon.salience.index_select(0, rows)
        squares = values * torch.zeros_like(values).index_add_(0, same, values).index_select(
            0, same
        )
        totals = add_up(squares, texts, count).index_select(0, texts)
        self._values, self._masses = lexicon.scale * values * totals.rsqrt(), squares / totals
        self.logits = self._sum(texts, count, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        return self._sum(self._tokens, self._texts.index.shape[0], columns)

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        owners = phrases.index.index_select(0, self._tokens)
        texts = self._texts.index.index_select(0, phrases.last)
        whole = pick(self.logits, columns).index_select(0, texts)
        remainder = number(1.0, owners.device) - add_up(self._masses, owners, phrases.count)
        scales = remainder.clamp(min=MIN_REMAINDER**2).rsqrt().unsqueeze(1)
        return (whole - self._sum(owners, phrases.count, columns)) * scales

    def _sum(self, bags: Tensor, count: int, columns: Tensor | None) -> Tensor:
        return sum_bags(pick(self._weight, columns), self._rows, bags, count, self._values)


MIN_LENGTH = 1e-2
FEW_LABELS = 16  # A product with so few columns is three times as quick if each is contiguous.


class TextVectors:
    """For each view, the direction of the sum of a text's eojeols."""

    def __init__(self, views: list[Tensor], layout: Layout, region: str = TEXT) -> None:
        texts, device = layout.text_eojeols, layout.visible.device
        self._views, self._layout = views, layout
        self._columns = _columns_of_views(tuple(view.shape[1] for view in views), device)
        self._is_real = layout.visible.any(1, keepdim=True)
        self._weights: Tensor | None = None
        if layout.counts_lead or region != TEXT:
            emphasis = layout.emphasis(texts, texts.index, LEAD_EOJEOLS, usual=1)
            emphasis = emphasis if region == TEXT else emphasis * in_region(layout, region)
            self._weights = emphasis.unsqueeze(1)
        self._whole: Tensor | None = None
        if texts.is_long:
            self.sums = self._columns.new_zeros(texts.count, self._columns.shape[1])
            for start in range(0, len(texts.ends), PART_ITEMS):
                rows = slice(start, start + PART_ITEMS)
                # Each part is summed alone, or rounding errors would add up over a long text.
                self.sums += add_up(self.eojeols(rows), texts.index[rows], texts.count)
        else:
            self._whole = self.eojeols(ALL_ROWS)
            self.sums = texts.sum(self._whole)
        self.scales = self.scales_of(self.sums) * self._is_real
        self.directions = self.sums * self.scales

    def eojeols(self, rows: slice) -> Tensor:
        if self._whole is not None:
            return rows_of(self._whole, rows)
        joined = torch.cat([rows_of(view, rows) for view in self._views], -1).float()
        return joined if self._weights is None else joined.mul_(rows_of(self._weights, rows))

    def scales_of(self, sums: Tensor) -> Tensor:
        """Return one over each view's length, in each of its columns."""
        squares = ((sums * sums) @ self._columns.T).clamp(min=MIN_LENGTH**2)
        return (squares.rsqrt() @ self._columns).float()

    def of_ending(self) -> Tensor:
        """Return the directions of the texts' last eojeols."""
        if self._whole is None:
            return TextVectors(self._views, self._layout, ENDING).directions
        last = self._whole.index_select(0, self._layout.text_eojeols.last)
        return last * self.scales_of(last) * self._is_real


@constant
def _columns_of_views(sizes: tuple[int, ...], device: torch.device) -> Tensor:
    """Return [views, columns], with a one where the column is the view's."""
    return torch.from_numpy(np.eye(len(sizes), dtype=np.float32).repeat(sizes, 1)).to(device)


class Probe(nn.Module):
    """A linear head on the base's embeddings of a text."""

    weight: Tensor

    def __init__(self, size: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(size, labels))


class ProbeOutput:
    def __init__(self, probe: Probe, vectors: TextVectors, layout: Layout) -> None:
        self._weight, self._vectors, self._layout = probe.weight.float(), vectors, layout
        self.logits = (vectors.directions @ self._weight).float()
        if self._weight.shape[1] <= FEW_LABELS:
            self._weight = self._weight.T.contiguous().T

    def shares(self, columns: Tensor | None) -> Tensor:
        vectors, layout, texts = self._vectors, self._layout, self._layout.text_eojeols

        def shares(rows: slice, _: Groups) -> Tensor:
            scales = vectors.scales.index_select(0, rows_of(texts.index, rows))
            return (scales.mul_(vectors.eojeols(rows)) @ pick(self._weight, columns)).float()

        of_eojeols = texts.in_parts(shares, 0)
        return add_up(of_eojeols, layout.eojeols.last, layout.eojeols.ends.shape[0])

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        vectors, layout, weight = self._vectors, self._layout, pick(self._weight, columns)

        def without(rows: slice, part: Groups) -> Tensor:
            texts = rows_of(layout.text_eojeols.index, rows).index_select(0, part.last)
            rest = vectors.sums.index_select(0, texts).sub_(part.sum(vectors.eojeols(rows)))
            return part.spread(vectors.scales_of(rest).mul_(rest) @ weight).float()

        owners = phrases.index.index_select(0, layout.eojeols.last)
        eojeols = Groups(run_ends(owners))
        logits = eojeols.in_parts(without, None).index_select(0, eojeols.last)
        if not torch.compiler.is_exporting() and eojeols.count == phrases.count:
            return logits
        # A phrase that a caller has cut inside an eojeol may own none.
        whole = pick(self.logits, columns)[layout.texts.index[phrases.last]]
        return whole.index_copy(0, owners[eojeols.last], logits)


class EndingOutput:
    """The linear heads of the ending, which read only a text's last eojeol."""

    def __init__(self, logits: Tensor, layout: Layout) -> None:
        self.logits, self._texts = logits, layout.texts

    def shares(self, columns: Tensor | None) -> Tensor:
        return self._texts.spread(pick(self.logits, columns)) * self._texts.ends.unsqueeze(1)

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        texts, is_last = (
            x.index_select(0, phrases.last) for x in (self._texts.index, self._texts.ends)
        )
        return pick(self.logits, columns).index_select(0, texts) * ~is_last.unsqueeze(1)


class LinearHeads(nn.Module):
    """The lexicon and, with a base, the probe of one region."""

    def __init__(self, lexicon: Lexicon, probe: Probe | None) -> None:
        super().__init__()
        self.lexicon, self.probe = lexicon, probe

    @classmethod
    def empty(cls, ngram_count: int, probe_size: int, labels: int) -> "LinearHeads":
        return cls(Lexicon(ngram_count, labels), Probe(probe_size, labels) if probe_size else None)


class Novelty(nn.Module):
    """A text's Mahalanobis distance from the training texts."""

    mean: Tensor
    whitening: Tensor  # Scaled so that few new texts of the training kind lie beyond 1.

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.zeros(size, size))

    def forward(self, vectors: Tensor) -> Tensor:
        vectors = vectors.narrow(1, 0, self.mean.shape[0])  # Without the sentence encoder's states.
        return ((vectors.float() - self.mean.float()) @ self.whitening.float()).norm(dim=-1)
