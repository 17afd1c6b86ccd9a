"""What the trainer reads: encoded texts, kept on disk, and the passages that long ones give."""

import dataclasses
import hashlib
import mmap
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas
from datasets import Dataset
from torch import Tensor

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_column, match_column
from hsk_hf.io.readers.typed import class_names
from hsk_hf.model.batches import FROZEN_STATES, Example
from hsk_hf.model.tasks import task_of
from hsk_hf.text.encoding import COLUMNS, ROW_WIDTH, by_input
from hsk_hf.text.morphology import ENDING, Ending
from hsk_hf.text.tokenizer import Tokenizer

PASSAGE_TOKENS = 160


class Guesser(Protocol):
    rows: list[int]  # Unlabelled ones.

    def __call__(self, learned: Sequence[int]) -> Tensor:
        """Return a guess at their targets, which follows from the rows `learned` alone."""


class RowFile:
    """Rows of numbers in a file without a name, which goes with its process, however that ends."""

    def __init__(self, width: int, dtype: type, folder: Path | None = None) -> None:
        self._width, self._dtype, self._count = width, np.dtype(dtype), 0
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> int:
        """Store the rows, and return the number of the first."""
        self._file.write(np.ascontiguousarray(rows, self._dtype).data)
        self._count += len(rows)
        return self._count - len(rows)

    def read(self, first: int, count: int) -> np.ndarray:
        """Map only these rows, so that memory stays flat and forked workers share no position."""
        self._file.flush()
        size = self._width * self._dtype.itemsize
        skipped = first * size % mmap.ALLOCATIONGRANULARITY
        place = {"access": mmap.ACCESS_READ, "offset": first * size - skipped}
        with mmap.mmap(self._file.fileno(), skipped + count * size, **place) as pages:
            return np.frombuffer(bytearray(pages[skipped:]), self._dtype).reshape(count, -1)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that is spawned, as on Windows and macOS, gets a copy."""
        return RowFile, (self._width, self._dtype), self.read(0, self._count)

    __setstate__ = append


@dataclass(eq=False)
class Examples(Sequence):
    """A view of a `RowFile` of tokens. Each array has an entry for each example."""

    tokens: RowFile
    firsts: np.ndarray  # Its first token in that file.
    lengths: np.ndarray
    labels: np.ndarray
    copies: np.ndarray  # A number that only copies of its text share.
    checksums: np.ndarray  # The same in 32 bits, as a model stores it.
    is_made_up: np.ndarray  # Such a row is learned, and never scored.
    teacher_logits: np.ndarray | None = None
    frozen: RowFile | None = None  # With `frozen_rows`, its first row there and their number.
    frozen_rows: np.ndarray | None = None
    guesser: Guesser | None = None

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return self.take(range(len(self))[row])
        example = by_input(self.tokens.read(int(self.firsts[row]), int(self.lengths[row])))
        example["labels"] = self.labels[row]
        if self.teacher_logits is not None:
            example["teacher_logits"] = self.teacher_logits[row]
        if self.frozen is not None and self.frozen_rows is not None:
            example[FROZEN_STATES] = self.frozen.read(*self.frozen_rows[row].tolist())
        return example

    def _arrays(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}

    def take(self, rows: Iterable[int]) -> "Examples":
        chosen = np.fromiter(rows, np.int64)
        return dataclasses.replace(self, **{k: x[chosen] for k, x in self._arrays().items()})

    def joined(self, other: "Examples") -> "Examples":
        """Return these examples and then the others, which have no teacher unless both do."""
        # Frozen states are stored by their tokens, which two examples therefore cannot share.
        if other.tokens is not self.tokens or np.isin(other.firsts, self.firsts).any():
            other = encoded(iter(other), other.labels, self.tokens)
        ours, theirs = self._arrays(), other._arrays()
        for name in ours.keys() - theirs.keys():
            theirs[name] = np.zeros_like(ours[name], shape=(len(other), *ours[name].shape[1:]))
        arrays: Any = {name: np.concatenate([ours[name], theirs[name]]) for name in ours}
        return dataclasses.replace(self, **arrays)

    def sample(self, tokens: float, seed: int = 0) -> list[int]:
        """Return rows drawn at random until they hold this many tokens, in their own order."""
        order = np.random.default_rng(seed).permutation(len(self))
        before = self.lengths[order].cumsum() - self.lengths[order]
        return sorted(order[before < tokens].tolist())


def letters_of(example: Example) -> str:
    """Return the text as the model reads it, without spaces, which Korean writers place freely."""
    points = np.asarray(example["char_ids"], "<u4")
    return points[points > 0].tobytes().decode("utf-32-le")


def encoded(encodings: Iterator[Example], labels: Any, file: RowFile) -> Examples:
    """Store what the tokenizer returned for each text."""
    numbers = []
    for encoding in encodings:
        rows = np.zeros((1, ROW_WIDTH), np.int32)  # An empty text is one masked token.
        if (is_real := np.asarray(encoding["attention_mask"]) > 0).any():
            rows = np.column_stack([encoding[name] for name in COLUMNS])[is_real]
        letters = letters_of(by_input(rows)).encode()
        digest = int.from_bytes(hashlib.blake2b(letters, digest_size=7).digest())
        numbers.append((file.append(rows), len(rows), digest, zlib.crc32(letters) - 2**31))
    firsts, lengths, copies, checksums = np.array(numbers, np.int64).reshape(-1, 4).T
    made_up = np.zeros(len(firsts), bool)
    return Examples(file, firsts, lengths, np.array(labels), copies, checksums, made_up)


def encode(
    tokenizer: Tokenizer, texts: Sequence[str], labels: Any, folder: Path | None = None
) -> Examples:
    """Tokenise texts into a new file in `folder`, by default the system's temporary one."""
    file = RowFile(ROW_WIDTH, np.int32, folder)
    return encoded(tokenizer.text_encoder.encode_texts(texts), labels, file)


class DatasetReader:
    """Turns a user's data into `Examples`: a `Dataset`, a DataFrame, or a sequence of dicts.

    The first labels that it meets decide, for all later splits too, whether a number is a label's
    name or its index.
    """

    def __init__(
        self, tokenizer: Tokenizer | None, config: ModelConfig, folder: Path | None = None
    ) -> None:
        self._tokenizer, self._config = tokenizer, config
        self._file = RowFile(ROW_WIDTH, np.int32, folder)
        self._encode_labels: Callable[[Sequence[Any]], np.ndarray] | None = None

    def read(self, *splits: Any) -> list[Any]:
        """A split may also be None, the name of a split, or a dict of splits."""
        named = [split if isinstance(split, Mapping) else {None: split} for split in splits]
        tables = {id(x): _columns(x) for parts in named for x in parts.values() if _is_data(x)}
        cells = {key: self._label_cells(*table) for key, table in tables.items()}
        every = [cell for column in cells.values() for cell in column]
        encode = self._encode_labels or task_of(self._config).cell_encoder(every, self._config)
        if any(cell is not None for cell in every):
            self._encode_labels = encode
        read = {key: self._examples(tables[key][0], encode(cells[key])) for key in tables}
        done = [{name: read.get(id(x), x) for name, x in parts.items()} for parts in named]
        return [parts.get(None, parts) for parts in done]

    def _examples(self, columns: Mapping[str, Any], labels: np.ndarray) -> Examples:
        if "text_pair" in columns:
            raise InputError("HS-K classifies single texts; join text_pair to the text")
        encodings: Iterator[Example]
        if "input_ids" in columns:
            if lacking := [name for name in COLUMNS if name not in columns]:
                raise InputError(f"the dataset lacks {lacking[0]}, which HSKTokenizer returns")
            rows = zip(*(columns[name] for name in COLUMNS), strict=True)
            encodings = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
        elif self._tokenizer is None:
            raise InputError("the dataset holds texts, so HSKTrainer needs processing_class")
        else:
            texts = columns[find_column("the dataset", list(columns), "text", None)]
            encodings = self._tokenizer.text_encoder.encode_texts([x or "" for x in texts])
        examples = encoded(encodings, labels, self._file)
        if "teacher_logits" in columns:
            examples.teacher_logits = np.array(list(columns["teacher_logits"]), np.float32)
        return examples

    def _label_cells(self, columns: Mapping[str, Any], names_of: dict[str, list[str]]) -> list[Any]:
        """A `ClassLabel` gives its names or, if the model has none of them, the model's."""
        headings, known = list(columns), self._config.labels
        at = match_column(headings, "label", "labels" if "labels" in columns else None)
        if at is None:
            return [None] * len(columns[headings[0]])
        cells = [x.tolist() if hasattr(x, "tolist") else x for x in columns[headings[at]]]
        if (names := names_of.get(headings[at])) is None:
            return cells
        names = known + names[len(known) :] if set(names).isdisjoint(known) else names
        spelled = dict(enumerate(names)).get
        return [list(map(spelled, x)) if isinstance(x, list) else spelled(x) for x in cells]


def _is_data(split: object) -> bool:
    return not (split is None or isinstance(split, str | Examples))


def _columns(data: Any) -> tuple[Mapping[str, Any], dict[str, list[str]]]:
    """Return the columns by their names, and the class names of those that have any."""
    if not hasattr(data, "__len__") or not len(data):
        raise InputError("HSKTrainer needs a dataset of known length, with at least one row")
    if isinstance(data, pandas.DataFrame):
        return data.astype(object).where(data.notna(), None).to_dict("list"), {}
    if isinstance(data, Dataset) and data.format["type"] != "custom":
        plain = data.with_format(None)
        return {name: plain[name] for name in plain.column_names}, class_names(plain.features)
    rows = [data[row] for row in range(len(data))]
    return {name: [row.get(name) for row in rows] for name in rows[0]}, {}


def passages(examples: Examples, most: int | None = None) -> Examples:
    """Cut long texts into passages, each with its text's label.

    Given a whole document, the network memorises it by a few rare words. A text gives at most
    `most` passages: its first, and others from all over it.
    """
    counts = _passage_counts(examples)
    edges = {row: _edges(examples[row], counts[row]) for row in np.flatnonzero(counts > 1)}
    spans = {row: _spread(np.c_[cuts[:-1], np.diff(cuts)], most) for row, cuts in edges.items()}
    sizes = np.ones(len(examples), int)
    sizes[list(spans)] = list(map(len, spans.values()))
    cut, firsts = examples.take(np.arange(len(examples)).repeat(sizes)), sizes.cumsum() - sizes
    for row, kept in spans.items():
        rows = slice(firsts[row], firsts[row] + sizes[row])
        cut.firsts[rows] += kept[:, 0]
        cut.lengths[rows] = kept[:, 1]
    return cut


def most_passages(examples: Examples, tokens: float) -> int | None:
    """Return how many each text may give within this many tokens, or None if all fit."""
    counts = _passage_counts(examples)
    for most in range(1, counts.max()):
        if (examples.lengths * np.minimum((most + 1) / counts, 1)).sum() > tokens:
            return most
    return None


def _passage_counts(examples: Examples) -> np.ndarray:
    return (examples.lengths / PASSAGE_TOKENS).round().astype(int).clip(min=1)


def _spread(rows: np.ndarray, most: int | None) -> np.ndarray:
    count = min(len(rows), most or len(rows))
    return rows[np.arange(count) * len(rows) // count]


def _edges(example: Example, count: int) -> list[int]:
    length, gaps = len(example["input_ids"]), example["eojeol_ends"].nonzero()[0]
    # The end of a sentence is worth a detour of a quarter of a passage.
    detour = (example["morphology"][gaps, ENDING] != Ending.SENTENCE) * PASSAGE_TOKENS / 4
    evenly = np.arange(1, count) * length / count
    cuts = (int(gaps[(abs(gaps - at) + detour).argmin()]) + 1 for at in evenly)
    return sorted({0, *cuts, length})
