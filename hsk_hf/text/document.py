"""A text with its annotations, whose positions are offsets into it, and streams of such texts."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from hsk_hf.errors import InputError
from hsk_hf.text.tags import standard_tag
from hsk_hf.text.words import check_text


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a document's text, such as a phrase: `text` is `document.text[start:end]`."""

    text: str
    start: int
    end: int
    importance: float | None = None  # How much it spoke for the document's label.
    type: str | None = None
    confidence: float | None = None
    label: str | None = None  # Which label it is evidence for, where a text can have several.

    def to_dict(self) -> dict[str, Any]:
        return _known(self)


@dataclass(frozen=True, slots=True)
class Word:
    """An eojeol in a parse. `head` counts the sentence's words from 1, and 0 is the root."""

    text: str
    start: int
    end: int
    head: int
    relation: str
    morphemes: tuple[tuple[str, str], ...] = ()  # Each is a form, and its tag by Kkma's name.
    upos: str | None = None  # It comes with the morphemes.
    southern: str | None = None  # Its spelling in Southern Hangul, if that differs.
    confidence: float | None = None  # The probability that `head` is right.

    def to_dict(self) -> dict[str, Any]:
        parts = [{"form": x, "tag": tag, "sejong": standard_tag(tag)} for x, tag in self.morphemes]
        return _known(self) | {"morphemes": parts}


@dataclass(frozen=True, slots=True)
class Constituent:
    """A word with all that depends on it. `head` is that word's number in its sentence."""

    start: int
    end: int
    type: str
    head: int

    def to_dict(self) -> dict[str, Any]:
        return _known(self)


@dataclass(slots=True)
class ParsedSentence:
    start: int
    end: int
    words: list[Word] = field(default_factory=list)
    phrases: list[Span] = field(default_factory=list)
    constituents: list[Constituent] = field(default_factory=list)
    scheme: str = "ud"

    def to_dict(self) -> dict[str, Any]:
        return {
            "start": self.start,
            "end": self.end,
            "words": [word.to_dict() for word in self.words],
            "phrases": [phrase.to_dict() for phrase in self.phrases],
            "constituents": [constituent.to_dict() for constituent in self.constituents],
        }


@dataclass(slots=True)
class Document:
    """A reader fills `cells`, a parser `sentences`, and a classifier the rest."""

    text: str
    label: str | None = None
    score: float | None = None
    labels: list[str] | None = None  # Of a multi-label model.
    value: float | None = None  # Of a regression model.
    scores: dict[str, float] = field(default_factory=dict)
    unsure: bool | None = None
    phrases: list[Span] = field(default_factory=list)
    evidence: list[Span] = field(default_factory=list)
    sentences: list[ParsedSentence] | None = None
    cells: dict[str, Any] = field(default_factory=dict)  # Its row in the user's table.
    text_column: str | None = None  # The cell that is `text`, unless several were joined.
    analysis: Any = field(default=None, repr=False, compare=False)  # Its list of `Eojeol`s.
    is_explained: bool = True  # False where a classifier was asked for labels only.
    unsure_reason: str | None = None  # "empty", "script", "no_opinion", "unfamiliar" or "close".

    @property
    def other_cells(self) -> dict[str, Any]:
        return {name: cell for name, cell in self.cells.items() if name != self.text_column}

    def span(self, start: int, end: int, **fields: Any) -> Span:
        return Span(self.text[start:end], start, end, **fields)

    def take_answer(self, answer: dict[str, Any]) -> None:
        """Set the fields from a classifier's answer, as `to_dict` gives it."""
        self.is_explained = "phrases" in answer
        for name, value in answer.items():
            is_spans = name in ("phrases", "evidence")
            setattr(self, name, [Span(**span) for span in value] if is_spans else value)

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as the pipelines give it."""
        if self.sentences is not None:
            return {"text": self.text, "sentences": [x.to_dict() for x in self.sentences]}
        decision = _known(self, "text", "label", "score", "labels", "value")
        doubt = {"scores": self.scores, "unsure": self.unsure} | _known(self, "unsure_reason")
        if not self.is_explained:
            return decision | doubt
        return {
            **decision,
            "phrases": [phrase.to_dict() for phrase in self.phrases],
            **doubt,
            "evidence": [span.to_dict() for span in self.evidence],
        }


def _known(owner: Span | Word | Constituent | Document, *names: str) -> dict[str, Any]:
    """Return the named fields, or else all of them, without those that are None."""
    names = names or owner.__slots__
    return {name: value for name in names if (value := getattr(owner, name)) is not None}


CHUNK_CHARACTERS = 12_000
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
