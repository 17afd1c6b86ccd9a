"""Pretraining's data: counts of character n-grams, the table's rows, and text mapped from disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.config import DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.model.base import OWN_VIEW, Base
from hsk_hf.model.ngrams import Lookups, find_rows
from hsk_hf.model.packing import Letters
from hsk_hf.text.document import chunks_of
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import split_words

CHUNK_WORDS = 1_000_000
# Counting forgets the rarest n-grams when it holds more than this many.
MAX_COUNTED = 3_000_000
# A text gives two passages that follow each other, of at most this many eojeols each.
PASSAGE_WORDS = 16
MIN_COUNT = 3
NGRAMS_PER_EOJEOL = 10  # About; it only sets the embeddings' scale.


class Chunk(NamedTuple):
    keys: Tensor  # The n-grams of each distinct word, one word after another.
    owners: Tensor  # The distinct word of each n-gram.
    running: np.ndarray  # The texts' words in order, as distinct words.
    lengths: np.ndarray  # Words in each text.
    distinct: int


def _chunks(texts: Iterable[str], config: TokenizerConfig) -> Iterator[Chunk]:
    """Yield the texts of two words or more, which can be cut into two passages."""
    split = ((plain_text(text) if config.reads_markup else text).split() for text in texts)
    for chunk in chunks_of((words for words in split if len(words) > 1), len, CHUNK_WORDS):
        numbers: dict[str, int] = {}
        running = [numbers.setdefault(word, len(numbers)) for words in chunk for word in words]
        normal = ["".join([part.text for part in split_words(word, config)]) for word in numbers]
        ngrams, lengths = Lookups.of(Letters.of(normal)), np.array(list(map(len, chunk)))
        yield Chunk(ngrams.keys, ngrams.eojeols, np.array(running), lengths, len(normal))


def count_ngrams(
    texts: Iterable[str], config: TokenizerConfig = DEFAULT_TOKENIZER
) -> tuple[Tensor, Tensor]:
    """Return the sorted keys of the texts' character n-grams, and how often each occurs."""
    keys, counts = torch.zeros(0, dtype=torch.long), torch.zeros(0, dtype=torch.double)
    for chunk in _chunks(texts, config):
        occurrences = torch.from_numpy(np.bincount(chunk.running)).double()[chunk.owners]
        keys, counts = add_counts([(keys, counts), (chunk.keys, occurrences)])
        if len(keys) > MAX_COUNTED:
            kept = counts.topk(MAX_COUNTED // 2).indices.sort().values
            keys, counts = keys[kept], counts[kept]
    return keys, counts


def add_counts(parts: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    keys, counts = map(torch.cat, zip(*parts, strict=True))
    distinct, same = np.unique(keys.numpy(), return_inverse=True)
    totals = np.bincount(same, counts.numpy(), len(distinct))
    return torch.from_numpy(distinct), torch.from_numpy(totals).double()


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the concatenated ranges that have these starts and sizes."""
    return np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)


class Pairs(NamedTuple):
    """Passages 2i and 2i + 1 come from one text."""

    rows: Tensor  # The table's rows for each word, one word after another.
    word_sizes: Tensor  # Rows in each word.
    passage_sizes: Tensor  # Words in each passage.


class Stream:
    """One file's words as rows of the table. The arrays are mapped, not read."""

    # `words` holds where each word begins in `rows`, and `texts` each text in `words`.
    ARRAYS = (("rows", np.int32), ("words", np.int64), ("texts", np.int64))

    def __init__(self, stem: Path) -> None:
        self.rows, self.words, self.texts = (
            np.memmap(f"{stem}.{name}", dtype, "r") for name, dtype in self.ARRAYS
        )

    @classmethod
    def write(
        cls, texts: Iterable[str], known: Tensor, stem: Path, config: TokenizerConfig
    ) -> None:
        """Write the arrays for a table whose n-grams are `known`."""
        paths = [Path(f"{stem}.{name}") for name, _ in cls.ARRAYS]
        with paths[0].open("wb") as rows, paths[1].open("wb") as words, paths[2].open("wb") as ends:
            for stream in (words, ends):
                stream.write(np.zeros(1, np.int64).tobytes())
            row_count = word_count = 0
            for chunk in _chunks(texts, config):
                table_rows, is_known = find_rows(known, chunk.keys)
                sizes = np.bincount(chunk.owners[is_known].numpy(), minlength=chunk.distinct)
                starts, sizes = (sizes.cumsum() - sizes)[chunk.running], sizes[chunk.running]
                rows.write(table_rows.int().numpy()[_ranges(starts, sizes)].tobytes())
                words.write((row_count + sizes.cumsum()).tobytes())
                ends.write((word_count + chunk.lengths.cumsum()).tobytes())
                row_count, word_count = row_count + sizes.sum(), word_count + len(sizes)

    def draw(self, words: int, random: np.random.Generator) -> Pairs:
        """Draw pairs of about `words` words in all, from places that do not overlap."""
        total = len(self.words) - 1
        cuts = random.integers(total, size=words // 2)
        text = np.searchsorted(self.texts, cuts, "right") - 1
        first, last = self.texts[text], self.texts[text + 1]
        # A short text is cut near its middle, so that each side says something.
        margin = np.minimum((last - first + 1) // 3, PASSAGE_WORDS // 2)
        cuts = cuts.clip(first + margin, last - margin)
        starts = np.maximum(first, cuts - PASSAGE_WORDS)
        stops = np.minimum(last, cuts + PASSAGE_WORDS)
        places = first + (cuts - first) // (4 * PASSAGE_WORDS)
        chosen = np.sort(np.unique(places, return_index=True)[1])
        chosen = chosen[(stops - starts)[chosen].cumsum() <= max(words, 4 * PASSAGE_WORDS)]
        starts, cuts, stops = starts[chosen], cuts[chosen], stops[chosen]
        rows = self.rows[_ranges(self.words[starts], self.words[stops] - self.words[starts])]
        taken = _ranges(starts, stops - starts)
        sizes = np.stack([cuts - starts, stops - cuts], 1).flatten()
        arrays = rows, self.words[taken + 1] - self.words[taken], sizes
        return Pairs(*(torch.from_numpy(np.asarray(array)).long() for array in arrays))


def ngram_frequencies(counted: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Return the n-grams and their relative frequencies in batches, which favour small files."""
    keys, counts = add_counts(counted)
    _, shares = add_counts([(ngrams, n / n.sum().sqrt()) for ngrams, n in counted])
    kept = counts >= MIN_COUNT
    return keys[kept], (shares[kept] / shares.sum()).float()


def commonest(keys: Tensor, shares: Tensor, count: int) -> tuple[Tensor, Tensor]:
    kept = shares.sort(descending=True, stable=True).indices[:count].sort().values
    return keys[kept], shares[kept]


def shares_of(known: Tensor, keys: Tensor, shares: Tensor) -> Tensor:
    """Return the relative frequency of each n-gram in `known`, or zero if the text lacks it."""
    rows, is_known = find_rows(known, keys)
    return torch.zeros(len(known)).index_copy(0, rows, shares[is_known])


def damping(shares: Tensor, knee: float) -> Tensor:
    """Return smooth inverse frequency weights (Arora, Liang and Ma 2017)."""
    return knee / (knee + shares)


def unit_scale(vectors: Tensor, shares: Tensor) -> Tensor:
    """Scale the rows so that an eojeol's sum has values of about one."""
    return vectors * (NGRAMS_PER_EOJEOL * shares @ vectors.square().mean(1)).rsqrt()


def new_base(keys: Tensor, embeddings: dict[str, Tensor], width: int, layers: int) -> Base:
    """Return a base with these n-gram embeddings, and layers that leave them unchanged at first."""
    widths = {name: vectors.shape[1] for name, vectors in embeddings.items()}
    base = Base({"rows": len(keys), "views": widths, "width": width, "layers": layers})
    base.table.keys = keys
    for name, vectors in embeddings.items():
        base.table.view(name).store(vectors)
    torch.nn.init.zeros_(base.context.correct.weight)
    torch.nn.init.zeros_(base.context.correct.bias)
    return base


def add_ngrams(base: Base, keys: Tensor, shares: Tensor, count: int) -> None:
    """Give empty rows to the commonest n-grams that the table lacks."""
    table = base.table
    missing = ~torch.isin(keys, table.keys)
    added, _ = commonest(keys[missing], shares[missing], count)
    table.keys, order = torch.cat([table.keys, added]).sort()
    for view in map(table.view, table.views):
        view.codes = functional.pad(view.codes, (0, 0, 0, len(added)))[order]
        view.steps = functional.pad(view.steps, (0, len(added)))[order]
    base.shape = base.shape | {"rows": len(table.keys)}


def trainable_embeddings(base: Base) -> Tensor:
    return base.table.view(OWN_VIEW)(torch.arange(len(base.table.keys)))
