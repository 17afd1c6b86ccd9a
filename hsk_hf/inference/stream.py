"""Analyse texts in chunks, one chunk ahead of the model."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hsk_hf.config import TokenizerConfig
from hsk_hf.document import Document
from hsk_hf.inference.cores import sharing_cores
from hsk_hf.text.analysis import read
from hsk_hf.text.analyzers import OUT_OF_PROCESS
from hsk_hf.text.words import check_text

CHUNK_CHARACTERS = 16_000


def process_in_chunks(
    texts: Iterable[Any],
    reading: TokenizerConfig,
    fill: Callable[[list[Document]], None],
    width: int,
    batch_size: int | None = None,
) -> Iterator[Document]:
    """Give each text, or `Document`, its analysis, and let `fill` do the rest. The order is kept.

    `width` is that of the model, by which it gets its share of the cores.
    """

    def analysed(chunk: list[Document]) -> list[Document]:
        analyses = read([one.text for one in chunk], reading)
        for document, found in zip(chunk, analyses, strict=True):
            document.analysis = found
        return chunk

    chunks = chunks_of(texts, batch_size)
    # An analyser inside this process holds the GIL, so it and the model are faster in turns.
    is_elsewhere = reading.analyzes and reading.analyzer in OUT_OF_PROCESS
    for chunk in (_ahead if is_elsewhere else map)(analysed, chunks):
        with sharing_cores(width):
            fill(chunk)
        yield from chunk


def _ahead(work: Callable[[Any], Any], items: Iterator[Any]) -> Iterator[Any]:
    """Like `map`, but the next item is worked on while the caller has this one."""
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(1) as pool:
        futures = (pool.submit(work, item) for item in itertools.chain(first, items))
        for current, _ in itertools.pairwise(itertools.chain(futures, [None])):
            yield current.result()  # type: ignore[union-attr]


def chunks_of(texts: Iterable[Any], size: int | None) -> Iterator[list[Document]]:
    chunk: list[Document] = []
    characters = 0
    for row, item in enumerate(texts):
        document = item if isinstance(item, Document) else Document(item)
        characters += len(check_text(document.text, f"the text in row {row}")) + 1
        chunk.append(document)
        if characters >= CHUNK_CHARACTERS or len(chunk) == size:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
