"""The three heads whose logits are added up, and the test for unfamiliar texts.

Each head is a normalised sum over words, so its logits can be traced back to them in one pass.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.batches import Batch
from hsk_hf.model.ngrams import find_rows, has_edge, ngram_keys, present
from hsk_hf.model.packing import PART_ITEMS, Groups, Layout, run_ends, sum_bags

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
        return self._read(phrases.shares, columns)[phrases.tokens.index] * phrases.token_weights

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        pooled = self._phrases

        def without(rows: slice, _: Groups) -> Tensor:
            whole, weights = self.pooled[pooled.texts.index[rows]], pooled.weights[rows]
            rest = (whole - pooled.shares[rows]) / (1 - weights).clamp(min=MIN_REMAINDER**2)
            indirect = self._correction[0] * (rest - whole) - self._correction[1] * weights * whole
            return self._read(rest + (1 - weights) * indirect, columns)

        return pooled.texts.in_parts(without, 0)

    def _read(self, vectors: Tensor, columns: Tensor | None) -> Tensor:
        weight = pick(self._weight.T, columns).T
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
        """Give the n-grams that begin outside the region the key 0, which no lexicon holds."""
        if region == TEXT:
            return self
        is_inside = in_region(layout, region)[layout.eojeols.index[self.tokens]]
        return self._replace(keys=self.keys * is_inside)


def ngrams(batch: Batch) -> Ngrams:
    """Return the character n-grams (1 to 3), across spaces, and those at each eojeol's edges.

    Korean spacing varies from writer to writer, and changes only the edges.
    """
    (points, tokens), layout = batch.spelling, batch.layout
    texts = Groups(run_ends(layout.texts.index[tokens]))
    joined, spaced = ngram_keys(points, torch.stack([texts.ends, batch.letters.closes])).unbind()
    keys = torch.cat([joined * ~has_edge(joined), spaced * has_edge(spaced)], 1)
    places, starts = present(keys)
    emphasis = layout.emphasis(texts, layout.texts.index[tokens], LEAD_LETTERS, usual=1)
    return Ngrams(keys.flatten()[places], tokens[starts], emphasis[starts])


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
        self._rows, self._tokens, self._texts = rows, tokens[known], layout.texts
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


MIN_LENGTH = 1e-2


class TextVectors:
    """For each view, the direction of the sum of a text's eojeols."""

    def __init__(self, views: list[Tensor], layout: Layout, region: str = TEXT) -> None:
        texts, self.sizes = layout.text_eojeols, [view.shape[1] for view in views]
        emphasis = layout.emphasis(texts, texts.index, LEAD_EOJEOLS, usual=1)
        is_real = layout.visible.any(1)[texts.index]
        is_real = is_real if region == TEXT else is_real & in_region(layout, region)
        self._views, self._weights = views, (emphasis * is_real)[:, None]
        self._whole: Tensor | None = None
        if texts.is_long:
            self.sums = emphasis.new_zeros(texts.count, sum(self.sizes), dtype=torch.float)
            for start in range(0, len(emphasis), PART_ITEMS):
                rows = slice(start, start + PART_ITEMS)
                # Each part is summed alone, or rounding errors would add up over a long text.
                zeros = torch.zeros_like(self.sums)
                self.sums += zeros.index_add(0, texts.index[rows], self.eojeols(rows))
        else:
            self._whole = self.eojeols(slice(None))
            self.sums = texts.sum(self._whole)
        self.lengths = self.lengths_of(self.sums)
        self.directions = self.sums / self.lengths

    def eojeols(self, rows: slice) -> Tensor:
        if self._whole is not None:
            return self._whole[rows]
        return torch.cat([view[rows] for view in self._views], -1).float().mul_(self._weights[rows])

    def lengths_of(self, sums: Tensor) -> Tensor:
        """Each view's length, in each of its columns."""
        parts = sums.split(self.sizes, -1)
        lengths = [torch.linalg.vector_norm(x, dim=-1, keepdim=True).expand_as(x) for x in parts]
        return torch.cat(lengths, -1).clamp(min=MIN_LENGTH)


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

    def shares(self, columns: Tensor | None) -> Tensor:
        vectors, layout = self._vectors, self._layout

        def shares(rows: slice, _: Groups) -> Tensor:
            scaled = vectors.eojeols(rows) / vectors.lengths[layout.text_eojeols.index[rows]]
            return (scaled @ pick(self._weight, columns)).float()

        return layout.on_last_tokens(layout.text_eojeols.in_parts(shares, 0).T).T

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        vectors, layout = self._vectors, self._layout
        weight, texts = pick(self._weight, columns).T, layout.text_eojeols.index

        def without(rows: slice, part: Groups) -> Tensor:
            rest = vectors.sums[texts[rows][part.last]]
            rest = rest - part.sum(vectors.eojeols(rows))
            return functional.linear(rest / vectors.lengths_of(rest), weight)[part.index]

        owners = phrases.index[layout.eojeols.last]
        eojeols = Groups(run_ends(owners))
        logits = eojeols.in_parts(without, None)[eojeols.last]
        # A phrase that a caller has cut inside an eojeol may own none.
        whole = functional.linear(vectors.directions, weight)[layout.texts.index[phrases.last]]
        return whole.index_copy(0, owners[eojeols.last], logits)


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
        vectors = vectors[:, : self.mean.shape[0]]  # Without the sentence encoder's states.
        return ((vectors.float() - self.mean.float()) @ self.whitening.float()).norm(dim=-1)
