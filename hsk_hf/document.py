"""The user's text with what was found in it. Every position is an offset into that text."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a document's text, such as a phrase: `text` is `document.text[start:end]`."""

    text: str
    start: int
    end: int
    importance: float | None = None  # How much it spoke for the document's label.
    type: str | None = None
    confidence: float | None = None

    def to_dict(self) -> dict[str, Any]:
        known = _known(importance=self.importance, type=self.type, confidence=self.confidence)
        return {"text": self.text, "start": self.start, "end": self.end, **known}


@dataclass(frozen=True, slots=True)
class Word:
    """An eojeol in a parse. `head` counts the sentence's words from 1, and 0 is the root."""

    text: str
    start: int
    end: int
    head: int
    relation: str
    morphemes: tuple[tuple[str, str], ...] = ()  # Each is a form and its tag.

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "start": self.start,
            "end": self.end,
            "head": self.head,
            "relation": self.relation,
            "morphemes": [{"form": form, "tag": tag} for form, tag in self.morphemes],
        }


@dataclass(frozen=True, slots=True)
class Constituent:
    """A word with all that depends on it. `head` is that word's number in its sentence."""

    start: int
    end: int
    type: str
    head: int

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "type": self.type, "head": self.head}


@dataclass(slots=True)
class ParsedSentence:
    start: int
    end: int
    words: list[Word] = field(default_factory=list)
    phrases: list[Span] = field(default_factory=list)
    constituents: list[Constituent] = field(default_factory=list)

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
    """A classifier fills `label`, `score` and `phrases`, and a parser fills `sentences`."""

    text: str
    label: str | None = None
    score: float | None = None
    phrases: list[Span] = field(default_factory=list)
    sentences: list[ParsedSentence] | None = None
    cells: dict[str, Any] = field(default_factory=dict)  # The rest of its row in the user's table.

    def span(self, start: int, end: int, **found: Any) -> Span:
        return Span(self.text[start:end], start, end, **found)

    def to_dict(self) -> dict[str, Any]:
        """The answer as the pipelines give it, without the cells and the parts that nobody filled.

        The phrases of a text that was only parsed stand in its sentences alone.
        """
        answer = {"text": self.text, **_known(label=self.label, score=self.score)}
        if self.label is not None or self.sentences is None:
            answer["phrases"] = [phrase.to_dict() for phrase in self.phrases]
        if self.sentences is not None:
            answer["sentences"] = [sentence.to_dict() for sentence in self.sentences]
        return answer


def _known(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
