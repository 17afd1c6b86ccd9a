"""From texts to their opinions: the clauses that take a side or ask for something."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hsk_hf.apps.opinions.clauses import Clause, Term, clauses_of
from hsk_hf.inference import outputs_of, process_in_chunks
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.analyzers import KiwiAnalyzer
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text
from hsk_hf.text.tokenizer import Tokenizer

POSITIVE, NEGATIVE, NEUTRAL, REQUEST, MIXED = "positive", "negative", "neutral", "request", "mixed"
DASH = "–"  # Between a target and its predicate: 배송–늦다.
# A clause's log-odds gain this share of the mean of its row's other clauses'.
CONTEXT_SHARE = 0.2
MIN_LOG_ODDS = 0.5  # Nearer to even than this, a clause takes no side.
REMEMBERED_CLAUSES = 200_000


@dataclass(slots=True)
class Opinion:
    """A clause of a review. `text` is `review.text[start:end]`."""

    text: str
    start: int
    end: int
    target: (
        str | None
    )  # The thing that is spoken of. Its wordings become one when rows are grouped.
    predicate: str | None
    polarity: str  # POSITIVE, NEGATIVE, NEUTRAL or REQUEST.
    strength: float  # How clearly it takes its side, from 0 to 1.
    terms: tuple[Term, ...] = ()  # Its nouns and predicates.
    continues: bool = False  # Whether it is in the same sentence as the opinion before it.
    aspect: str | None = None

    @property
    def takes_side(self) -> bool:
        """Whether it praises, blames or asks."""
        return self.polarity != NEUTRAL

    def to_dict(self) -> dict[str, object]:
        names = ("text", "start", "end", "target", "predicate", "aspect", "polarity")
        return {name: getattr(self, name) for name in names}


@dataclass(slots=True)
class Review:
    """A text with its opinions."""

    text: str
    opinions: list[Opinion] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)  # Of all its clauses, with or without opinions.

    @property
    def aspects(self) -> dict[str, str]:
        """The polarity of each aspect that it speaks of. A side outweighs a request."""
        polarities: dict[str, set[str]] = {}
        for opinion in self.opinions:
            if opinion.aspect is not None:
                polarities.setdefault(opinion.aspect, set()).add(opinion.polarity)
        return {
            aspect: MIXED
            if {POSITIVE, NEGATIVE} <= present
            else next(name for name in (POSITIVE, NEGATIVE, REQUEST, NEUTRAL) if name in present)
            for aspect, present in polarities.items()
        }

    def to_dict(self) -> dict[str, object]:
        opinions = [opinion.to_dict() for opinion in self.opinions]
        return {"text": self.text, "opinions": opinions, "aspects": self.aspects}


def read_reviews(
    model: Classifier,
    tokenizer: Tokenizer,
    texts: Iterable[str | Document],
    analyzer: KiwiAnalyzer,
    batch_size: int | None = None,
) -> Iterator[Review]:
    """Yield each text with its opinions, which have no aspects yet. `model` is for sentiment."""
    encoder, known = tokenizer.text_encoder, {}
    sides = [model.config.label2id[name] for name in (NEGATIVE, POSITIVE)]
    finished: dict[int, Review] = {}

    def logits_of(wordings: list[str]) -> dict[str, list[float]]:
        if len(known) > REMEMBERED_CLAUSES:
            known.clear()
        logits = {wording: known.get(wording) for wording in wordings}
        if new := [wording for wording, values in logits.items() if values is None]:
            encoded = encoder.encode([unanalyzed(wording, encoder.config) for wording in new])
            logits.update(zip(new, outputs_of(model, encoded).logits[:, sides].tolist()))
            known.update(logits)
        return logits

    def fill(documents: list[Document]) -> None:
        clauses = [clauses_of(document.analysis) for document in documents]
        wordings = [
            [plain_text(document.text[clause.start : clause.end]) for clause in row]
            for document, row in zip(documents, clauses, strict=True)
        ]
        logits = logits_of([wording for row in wordings for wording in row])
        for document, row, worded in zip(documents, clauses, wordings, strict=True):
            values = [logits[wording] for wording in worded]
            finished[id(document)] = _review(document.text, row, values, False)

    copies = (Document(x.text) if isinstance(x, Document) else x for x in texts)
    width = model.config.hidden_size
    for document in process_in_chunks(copies, encoder.config, fill, width, batch_size, analyzer):
        yield finished.pop(id(document))


def _review(
    text: str, clauses: list[Clause], logits: Sequence[list[float]], detects_opinions: bool
) -> Review:
    """Give the clauses their polarity, from each one's logits for negative and positive."""
    review = Review(text, terms=[term for clause in clauses for term in clause.terms])
    odds = [positive - negative for negative, positive in logits]
    total, continues, topic = sum(odds), False, None
    for clause, own, pair in zip(clauses, odds, logits, strict=True):
        lean = own + CONTEXT_SHARE * (total - own) / max(len(odds) - 1, 1)
        polarity = POSITIVE if lean > 0 else NEGATIVE
        if clause.is_request:
            polarity = REQUEST
        elif abs(lean) < MIN_LOG_ODDS or (detects_opinions and max(pair) < 0):
            polarity = NEUTRAL
        # A bare 고쳐 주세요 is about what was just described.
        target = clause.target or (topic if clause.is_request else None)
        if polarity != NEUTRAL or target:
            place = text[clause.start : clause.end], clause.start, clause.end
            said = target, clause.predicate, polarity, float(np.tanh(abs(lean) / 2))
            review.opinions.append(Opinion(*place, *said, clause.terms, continues))
            continues = True
        continues, topic = continues and not clause.closes_sentence, clause.target
    return review
