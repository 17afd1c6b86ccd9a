"""The one route from texts to what the trainer reads: examples in an Arrow file."""

import dataclasses
import itertools
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from propcache import cached_property

from hsk_hf.inference import for_each_batch
from hsk_hf.model.batches import PRIOR_LOGITS, Batch, Example
from hsk_hf.text.encoding import COLUMNS, ROW_WIDTH, by_input
from hsk_hf.text.morphology import ENDING, Ending
from hsk_hf.text.tokenizer import Tokenizer

# One example is read with its record batch. The file is not mapped, so its pages never add up.
BATCH_TEXTS = 8
_SCHEMA = pa.schema({"tokens": pa.list_(pa.int32())})


class _File:
    """Each process opens it for itself."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path}

    @cached_property
    def reader(self) -> Any:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_file(pa.OSFile(str(self.path)), options=options)


@dataclass(eq=False)
class Examples(Sequence):
    """A view of the file: for each example, its text there, its first token and its length."""

    file: _File
    texts: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray
    teacher_logits: np.ndarray | None = None
    prior: tuple[np.ndarray, np.ndarray] | None = None  # Each text's first token, and all logits.

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return self.take(range(len(self))[row])
        batch, place = divmod(int(self.texts[row]), BATCH_TEXTS)
        tokens = self.file.reader.get_batch(batch).column(0)[place].values.to_numpy()
        kept = tokens.reshape(-1, ROW_WIDTH)[self.starts[row] :][: self.lengths[row]]
        example = {**by_input(kept.copy()), "labels": self.labels[row]}
        if self.prior is not None:
            firsts, logits = self.prior
            first = firsts[self.texts[row]] + self.starts[row]
            if not np.isnan(own := logits[first : first + len(kept)]).any():
                example[PRIOR_LOGITS] = own
        if self.teacher_logits is not None:
            example["teacher_logits"] = self.teacher_logits[row]
        return example

    def take(self, rows: Iterable[int]) -> "Examples":
        chosen = np.fromiter(rows, np.int64)
        columns: Any = {k: v[chosen] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return dataclasses.replace(self, **columns)

    def sample(self, tokens: float, seed: int) -> list[int]:
        """Rows drawn at random until they hold this many tokens, in their own order."""
        order = np.random.default_rng(seed).permutation(len(self))
        before = self.lengths[order].cumsum() - self.lengths[order]
        return sorted(order[before < tokens].tolist())

    def with_prior(
        self, encoder: Any, device: torch.device, parts: "Examples | None" = None
    ) -> "Examples":
        """Run the encoder's frozen prior once, so that no epoch need run it.

        It reads all the examples, or only these `parts` of them.
        """
        firsts, parts = self.lengths.cumsum() - self.lengths, parts or self
        logits = np.full(self.lengths.sum(), np.nan, np.float32)

        def read(rows: list[int], inputs: dict[str, torch.Tensor]) -> None:
            batch = Batch.unwindowed(inputs)
            cuts, _ = encoder.prior.cuts(batch, encoder.embeddings.encoded(batch))
            found = batch.layout.unpack(batch.layout.on_last_tokens(cuts)).cpu().numpy()
            places = firsts[parts.texts[rows]] + parts.starts[rows]
            for first, length, own in zip(places, parts.lengths[rows], found, strict=True):
                logits[first : first + length] = own[:length]

        for_each_batch(read, parts, device, encoder.config.hidden_size)
        return dataclasses.replace(self, prior=(firsts, logits))

    def close(self) -> None:
        """Windows cannot delete an open file."""
        vars(self.file).pop("reader", None)


def encode(
    tokenizer: Tokenizer, texts: Sequence[str], labels: Any, folder: Path | None = None
) -> Examples:
    """Without a `folder`, the file is a temporary one that goes with its last example."""
    encodings = tokenizer.text_encoder.encode_texts(texts)
    file = _File((folder or Path(tempfile.mkdtemp(prefix="hsk-"))) / "examples.arrow")
    if folder is None:
        weakref.finalize(file, shutil.rmtree, file.path.parent, ignore_errors=True)
    file.path.parent.mkdir(parents=True, exist_ok=True)
    rows = (np.column_stack([one[name] for name in COLUMNS]) for one in encodings)
    lengths: list[int] = []
    with file.path.open("wb") as stream, pa.ipc.new_file(stream, _SCHEMA) as writer:
        while batch := list(itertools.islice(rows, BATCH_TEXTS)):
            lengths += map(len, batch)
            writer.write_batch(pa.record_batch([[one.ravel() for one in batch]], schema=_SCHEMA))
    numbers = np.arange(len(lengths))
    return Examples(file, numbers, np.zeros_like(numbers), np.array(lengths, int), np.array(labels))


PASSAGE_TOKENS = 160


def passages(examples: Examples, most: int | None = None) -> Examples:
    """A text gives at most `most` passages: its first, and others from all over it."""
    counts = _counts(examples)
    edges = {row: _edges(examples[row], counts[row]) for row in np.flatnonzero(counts > 1)}
    spans = {row: _spread(np.c_[found[:-1], np.diff(found)], most) for row, found in edges.items()}
    sizes = np.ones(len(examples), int)
    sizes[list(spans)] = list(map(len, spans.values()))
    cut, firsts = examples.take(np.arange(len(examples)).repeat(sizes)), sizes.cumsum() - sizes
    for row, found in spans.items():
        own = slice(firsts[row], firsts[row] + sizes[row])
        cut.starts[own] += found[:, 0]
        cut.lengths[own] = found[:, 1]
    return cut


def most_passages(examples: Examples, tokens: float) -> int | None:
    """How many each text may give within this many tokens, or None if none need be left out."""
    counts = _counts(examples)
    for most in range(1, counts.max()):
        if (examples.lengths * np.minimum((most + 1) / counts, 1)).sum() > tokens:
            return most
    return None


def _counts(examples: Examples) -> np.ndarray:
    return (examples.lengths / PASSAGE_TOKENS).round().astype(int).clip(min=1)


def _spread(rows: np.ndarray, most: int | None) -> np.ndarray:
    count = min(len(rows), most or len(rows))
    return rows[np.arange(count) * len(rows) // count]


def _edges(example: Example, count: int) -> list[int]:
    length, gaps = len(example["input_ids"]), example["eojeol_ends"].nonzero()[0]
    # The end of a sentence is worth a detour of a quarter of a passage.
    detour = (example["morphology"][gaps, ENDING] != Ending.SENTENCE) * PASSAGE_TOKENS / 4
    evenly = np.arange(1, count) * length / count
    return sorted(
        {0, *(int(gaps[(abs(gaps - at) + detour).argmin()]) + 1 for at in evenly), length}
    )
