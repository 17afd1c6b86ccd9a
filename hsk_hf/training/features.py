"""Run the frozen layers once: for the network's epochs, and for the linear heads' features."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hsk_hf.cores import side_by_side
from hsk_hf.inference import in_eval_mode
from hsk_hf.model.batches import Batch, batches
from hsk_hf.model.heads import ENDING, LEAD_EOJEOLS, OPENING, TEXT, TextVectors, ngrams
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.display import progress
from hsk_hf.training.examples import Examples, RowFile

# With more labels, the regions' heads would outweigh the rest of the model.
MAX_LABELS_WITH_REGIONS = 100
TOKENS_PER_EOJEOL = 2  # About the fewest.


class Counts(NamedTuple):
    keys: np.ndarray  # Character n-grams, sorted.
    values: sparse.csr_array  # [texts, keys], each damped as the lexicon damps it.

    def of_keys(self, keys: np.ndarray) -> sparse.csr_array:
        """Return the counts of other sorted keys."""
        places = np.searchsorted(keys, self.keys)
        is_kept = np.searchsorted(keys, self.keys, "right") > places
        values = self.values if is_kept.all() else self.values[:, is_kept]
        columns = places[is_kept].astype(np.int32)[values.indices]
        parts = values.data, columns, values.indptr.astype(np.int32)
        return sparse.csr_array(parts, shape=(values.shape[0], len(keys)))


class Features(NamedTuple):
    """What the linear heads read of each text, by region."""

    counts: dict[str, Counts]
    vectors: np.ndarray  # [texts, regions, size]. Without a base, the size is zero.

    def take(self, rows: Sequence[int]) -> "Features":
        counts = {name: Counts(x.keys, x.values[rows]) for name, x in self.counts.items()}
        return Features(counts, self.vectors[rows])

    def joined(self, other: "Features") -> "Features":
        """Return these texts' features and then the others', which have the same regions."""
        vectors = np.concatenate([self.vectors, other.vectors])
        order = list(range(len(vectors)))
        counts = {name: _merged([x, other.counts[name]], order) for name, x in self.counts.items()}
        return Features(counts, vectors)


def read_frozen(
    model: Classifier,
    texts: Examples,
    linear_rows: Sequence[int],
    parts: Examples,
    folder: Path | None,
    regions: list[str] | None = None,
) -> tuple[Features, Examples]:
    """Return the features of `linear_rows`, and `parts` with their frozen states in `folder`.

    `parts` are whole `texts`, or passages of them. Where the disk lacks the room for their
    states, the model computes them anew in each epoch. By default the texts decide the `regions`.
    """
    model, size = in_eval_mode(model), sum(model.hsk.embeddings.view_sizes)
    room = shutil.disk_usage(folder or ".").free / (2 * max(torch.cuda.device_count(), 2))
    kept = parts if parts.lengths.sum() / TOKENS_PER_EOJEOL * 2 * size < room else parts.take(())
    by_first = np.argsort(texts.firsts)
    owners = by_first[np.searchsorted(texts.firsts[by_first], kept.firsts, "right") - 1]
    parts_of: dict[int, list[int]] = {}
    for part in np.argsort(kept.firsts).tolist():
        parts_of.setdefault(int(owners[part]), []).append(part)
    place_of = {row: place for place, row in enumerate(linear_rows)}
    rows = np.array(sorted({*parts_of, *place_of}), int)
    regions = regions or _regions(model, texts.take(linear_rows))
    vectors = np.empty((len(place_of), len(regions), size), np.float32)

    @torch.inference_mode()
    def read(item: tuple[list[int], dict[str, Tensor]]) -> tuple:
        numbers, inputs = rows[item[0]].tolist(), item[1]
        batch = model.hsk.pack(**inputs)
        views, encoded = model.hsk.embeddings.features(batch)
        chosen = [at for at, row in enumerate(numbers) if row in place_of]
        places = [place_of[numbers[at]] for at in chosen]
        for at, region in enumerate(regions if views and chosen else ()):
            pooled = TextVectors(views, batch.layout, region).directions
            vectors[places, at] = pooled[chosen].cpu().numpy()
        counts = _counts(batch, regions, chosen)
        wanted = [(at, part) for at, row in enumerate(numbers) for part in parts_of.get(row, ())]
        spans = [
            (at, kept.firsts[x] - texts.firsts[numbers[at]], kept.lengths[x]) for at, x in wanted
        ]
        states = _states(model, inputs, batch, views, encoded, spans) if spans else []
        return places, counts, [part for _, part in wanted], states

    file, frozen_rows = RowFile(size + 1, np.float16, folder), np.zeros((len(kept), 2), np.int64)
    order, counted = [], []
    work = batches(texts.take(rows), device=model.logit_bias.device)
    for places, counts, stored, states in progress(
        "Reading", side_by_side(read, work, model.config.hidden_size), "batch"
    ):
        order += places
        counted.append(counts)
        for part, values in zip(stored, states, strict=True):
            frozen_rows[part] = file.append(values), len(values)
    merged = {name: _merged([x[name] for x in counted], order) for name in regions if order}
    if len(kept):
        parts = dataclasses.replace(parts, frozen=file, frozen_rows=frozen_rows)
    return Features(merged, vectors), parts


def _regions(model: Classifier, texts: Examples) -> list[str]:
    """The opening is a region of its own only where many texts are much longer than it."""
    regions = {TEXT, *model.regions}
    if model.config.lead_boost is None and len(model.config.labels) <= MAX_LABELS_WITH_REGIONS:
        is_long = texts.lengths > 2 * LEAD_EOJEOLS * TOKENS_PER_EOJEOL
        regions |= {ENDING, OPENING} if 4 * is_long.sum() > len(texts) else {ENDING}
    return [name for name in (TEXT, OPENING, ENDING) if name in regions]


def _counts(batch: Batch, regions: list[str], texts: list[int]) -> dict[str, Counts]:
    layout, counts = batch.layout, {}
    every = ngrams(batch)
    for region in regions:
        keys, tokens, emphasis = (column.cpu() for column in every.within(layout, region))
        distinct, columns = np.unique(keys.numpy(), return_inverse=True)
        cells, shape = (
            (layout.texts.index.cpu()[tokens], columns),
            (layout.texts.count, len(distinct)),
        )
        plain = sparse.csr_array((np.ones(len(keys), np.float32), cells), shape=shape)
        values = sparse.csr_array((emphasis.numpy(), cells), shape=shape)
        values.data *= (1 + np.log(plain.data)) / plain.data
        counts[region] = Counts(distinct, values[texts])
    return counts


def _merged(parts: list[Counts], order: list[int]) -> Counts:
    keys = np.unique(np.concatenate([part.keys for part in parts]))
    stacked = sparse.vstack([part.of_keys(keys) for part in parts], format="csr")
    return Counts(keys, stacked[np.argsort(order)])


def _states(
    model: Classifier,
    inputs: dict[str, Tensor],
    batch: Batch,
    views: list[Tensor],
    encoded: Tensor | None,
    spans: list[tuple[int, int, int]],
) -> list[np.ndarray]:
    """Return the frozen states of each span, which is a text, its first token and its length.

    The prior, which costs as much as the base, reads only the spans.
    """
    layout, numbers = batch.layout, np.zeros(batch.layout.visible.shape, np.int64)
    for number, (text, start, length) in enumerate(spans, start=1):
        numbers[text, start : start + length] = number
    of_tokens = torch.from_numpy(numbers).to(layout.visible.device)
    of_eojeols = layout.pack(of_tokens)[layout.eojeols.last]
    eojeols, texts = of_eojeols.nonzero()[:, 0], of_tokens.any(1)
    if len(eojeols) < len(of_eojeols):
        shown = inputs | {"attention_mask": inputs["attention_mask"] * (of_tokens > 0)}
        batch = model.hsk.pack(**{name: values[texts] for name, values in shown.items()})
    cuts, _ = model.hsk.prior.cuts(batch, None if encoded is None else encoded[eojeols])
    states = torch.cat([*(view[:][eojeols].half() for view in views), cuts[:, None].half()], 1)
    sizes = of_eojeols[eojeols].bincount()[1:].tolist()
    return [part.numpy() for part in states.cpu().split(sizes)]
