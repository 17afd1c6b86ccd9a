"""Read texts in chunks, and share the chunks among the cores."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hsk_hf.config import TokenizerConfig
from hsk_hf.document import Document
from hsk_hf.inference.cores import side_by_side
from hsk_hf.standalone.chunks import document_chunks, halved, in_threads
from hsk_hf.text.analysis import analyze, read
from hsk_hf.text.analyzers import OUT_OF_PROCESS, Analyzer, find_analyzer


def process_in_chunks(
    texts: Iterable[Any],
    reading: TokenizerConfig,
    fill: Callable[[list[Document]], None],
    width: int,
    batch_size: int | None = None,
    analyzer: Analyzer | None = None,
) -> Iterator[Document]:
    """Give each text, or `Document`, its analysis, and let `fill` do the rest. The order is kept.

    `width` is that of the model, by which it gets its share of the cores. `analyzer` takes the
    place of the one in `reading`.
    """
    analyzer = analyzer or (find_analyzer(reading.analyzer) if reading.analyzes else None)
    is_elsewhere = analyzer in OUT_OF_PROCESS

    def analysed(chunk: list[Document]) -> list[Document]:
        own = [one.text for one in chunk]
        analyses = analyze(own, analyzer, reading.spelling) if analyzer else read(own, reading)
        for document, found in zip(chunk, analyses, strict=True):
            document.analysis = found
        return chunk

    def filled(chunk: list[Document]) -> list[Document]:
        fill(chunk)
        return chunk

    chunks = halved(document_chunks(texts, batch_size))
    chunks = in_threads(analysed, chunks, 1) if is_elsewhere else map(analysed, chunks)
    return (one for chunk in side_by_side(filled, chunks, width, is_elsewhere) for one in chunk)
