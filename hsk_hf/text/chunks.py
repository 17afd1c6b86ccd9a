"""Work through a stream of texts in chunks, several at a time, and keep their order."""

import bisect
import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hsk_hf.text.document import Document
from hsk_hf.text.encoding import CHUNK_CHARACTERS, chunks_of
from hsk_hf.text.words import check_text


def document_chunks(texts: Iterable[Any], size: int | None = None) -> Iterator[list[Document]]:
    """Takes texts or `Document`s. A chunk has at most `size` of them."""

    def checked(row: int, item: Any) -> Document:
        document = item if isinstance(item, Document) else Document(item)
        check_text(document.text, f"the text in row {row}")
        return document

    return chunks_of(itertools.starmap(checked, enumerate(texts)), lambda one: len(one.text), size)


def halved(chunks: Iterable[list[Document]]) -> Iterator[list[Document]]:
    """With smaller pieces of work, the cores finish at more nearly the same time."""
    for chunk in chunks:
        sizes = list(itertools.accumulate(len(one.text) + 1 for one in chunk))
        middle = bisect.bisect(sizes, sizes[-1] / 2) if sizes[-1] > CHUNK_CHARACTERS / 4 else 0
        yield from filter(None, (chunk[:middle], chunk[middle:]))


def in_threads(work: Callable[[Any], Any], items: Iterator[Any], threads: int) -> Iterator[Any]:
    """Like `map`, with that many items in work while the caller has the one before them."""
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(work, item) for item in itertools.chain(first, items))
        waiting = collections.deque(itertools.islice(futures, threads))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()
