"""Work through a stream of texts in chunks, several at a time, and keep their order."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hsk_hf.errors import InputError
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_text

CHUNK_CHARACTERS = 8000
Item = TypeVar("Item")
Result = TypeVar("Result")


def chunks_of(
    items: Iterable[Item],
    length: Callable[[Item], int],
    limit: int | Callable[[Item], int] = CHUNK_CHARACTERS,
    most: int | None = None,
) -> Iterator[list[Item]]:
    """Yield runs of at most `most` items, each ending once their lengths reach `limit`.

    Each item counts one more, for the gap after it. A function gives the limit by the last item.
    """
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += length(item) + 1
        if total >= (limit(item) if callable(limit) else limit) or len(chunk) == most:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def document_chunks(
    texts: Iterable[str | Document], most: int | None = None
) -> Iterator[list[Document]]:
    """Check each text, and yield them as chunks of documents."""
    # Iterating over one of these gives headings or letters, which would pass for texts.
    if hasattr(texts, "columns") or hasattr(texts, "column_names") or isinstance(texts, Mapping):
        raise InputError("pass a column of the table, not the whole table")
    if isinstance(texts, str):
        raise InputError("pass a list of texts, not one text")

    def checked(row: int, item: str | Document) -> Document:
        document = item if isinstance(item, Document) else Document(item)
        check_text(document.text, f"the text in row {row}")
        return document

    documents = itertools.starmap(checked, enumerate(texts))
    return chunks_of(documents, lambda document: len(document.text), most=most)


def in_threads(
    work: Callable[[Item], Result], items: Iterator[Item], threads: int
) -> Iterator[Result]:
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
