"""From texts to their opinions: the clauses that take a side or ask for something."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from hsk_hf.apps.opinions.clauses import Clause, Term, clauses_of
from hsk_hf.apps.opinions.words import is_empty
from hsk_hf.inference import load_to_run, outputs_of, process_in_chunks
from hsk_hf.model.hsk import Classifier
from hsk_hf.saving.locations import SHIPPED_MODELS
from hsk_hf.text.analysis import read
from hsk_hf.text.analyzers import KiwiAnalyzer
from hsk_hf.text.answers import main_script
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer

POSITIVE, NEGATIVE, NEUTRAL, REQUEST, MIXED = "positive", "negative", "neutral", "request", "mixed"
SIDES = (POSITIVE, NEGATIVE)
DASH = "–"  # Between a target and its predicate: 배송–늦다.
# A clause's log-odds gain this share of the mean of its row's other clauses'.
CONTEXT_SHARE = 0.5
# Nearer to even than this, a clause takes no side. One that goes against its row needs more.
MIN_LOG_ODDS, DISSENT = 0.5, 2.5
# A long review tells much besides its opinions. So the log-odds that a clause takes a side must
# reach this, times the logarithm of the number of clauses.
MIN_SALIENCE = 1.0
REMEMBERED_CLAUSES = 200_000
NO_CLAUSE = Clause(0, 0, (), None, False)


class Lean(NamedTuple):
    log_odds: float  # Of positive against negative.
    salience: float  # The log-odds that it takes a side at all.


@dataclass(slots=True)
class Opinion:
    """A clause of a review. `text` is `review.text[start:end]`."""

    text: str
    start: int
    end: int
    target: str | None  # The thing that is spoken of, under the name that its synonyms share.
    predicate: str | None
    polarity: str  # POSITIVE, NEGATIVE, NEUTRAL or REQUEST.
    strength: float  # How clearly it takes its side, from 0 to 1.
    clause: Clause = NO_CLAUSE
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


@functools.cache
def shipped_sentiment() -> tuple[Classifier, Tokenizer]:
    return load_to_run(SHIPPED_MODELS["sentiment"])


class Polarities:
    """Classifies clauses, and each wording only once. Several threads may call it."""

    def __init__(self, model: Classifier, tokenizer: Tokenizer) -> None:
        self._model, self._encoder = model, tokenizer.text_encoder
        self._known: dict[str, Lean] = {}

    def __call__(self, wordings: Iterable[str]) -> dict[str, Lean]:
        known = self._known = self._known if len(self._known) < REMEMBERED_CLAUSES else {}
        config, wordings = self._model.config, list(dict.fromkeys(wordings))
        if new := [wording for wording in wordings if wording not in known]:
            encoded = self._encoder.encode(read(new, self._encoder.config))
            logits = outputs_of(self._model, encoded).logits.float()
            odds = logits[:, config.label2id[POSITIVE]] - logits[:, config.label2id[NEGATIVE]]
            # A user's model may have a class of its own for text without an opinion.
            is_side = torch.tensor([label in SIDES for label in config.labels])
            rival = logits.masked_fill(is_side, -math.inf).amax(1)
            rival = rival.clamp(min=0) if config.detects_opinions else rival
            salience = logits[:, is_side].amax(1) - rival
            known.update(zip(new, map(Lean, odds.tolist(), salience.tolist()), strict=True))
        return {wording: known[wording] for wording in wordings}


def read_reviews(
    model: Classifier,
    tokenizer: Tokenizer,
    texts: Iterable[str | Document],
    analyzer: KiwiAnalyzer,
    batch_size: int | None = None,
) -> Iterator[Review]:
    """Yield each text with its opinions, which have no aspects yet. `model` is for sentiment."""
    polarities = Polarities(model, tokenizer)
    finished: dict[int, Review] = {}

    def is_readable(document: Document) -> bool:
        """In a script that the model does not know, any sign would be a toss of a coin."""
        script = main_script(" ".join([eojeol.word.text for eojeol in document.analysis]))
        return not model.config.scripts or script in (None, *model.config.scripts)

    def fill(documents: list[Document]) -> None:
        rows = [(x.text, clauses_of(x.analysis) if is_readable(x) else []) for x in documents]
        leans = polarities(
            part.alone(text)
            for text, clauses in rows
            for clause in clauses
            for part in (clause, *clause.asides)
        )
        finished.update(
            (id(document), _review(*row, leans))
            for document, row in zip(documents, rows, strict=True)
        )

    # The caller's documents keep their own analyses.
    plain = (text.text if isinstance(text, Document) else text for text in texts)
    config, width = tokenizer.text_encoder.config, model.config.hidden_size
    for document in process_in_chunks(plain, config, fill, width, batch_size, analyzer):
        yield finished.pop(id(document))


def _review(text: str, clauses: list[Clause], leans: dict[str, Lean]) -> Review:
    """Give each clause its polarity, from its own lean and that of the row's other clauses."""
    review = Review(text, terms=[term for clause in clauses for term in clause.terms])
    own = [leans[clause.alone(text)] for clause in clauses]
    salient = MIN_SALIENCE * math.log(max(len(own), 1))
    total, others = sum(x.log_odds for x in own if x.salience >= salient), max(len(own) - 1, 1)
    continues = False
    topics: tuple[str, ...] = ()

    def add(clause: Clause, target: str | None, polarity: str, log_odds: float) -> None:
        start, end, strength = clause.start, clause.end, math.tanh(abs(log_odds) / 2)
        said = text[start:end], start, end, target, clause.predicate, polarity
        review.opinions.append(Opinion(*said, strength, clause, continues))

    for clause, (log_odds, salience) in zip(clauses, own, strict=True):
        has_side = salience >= salient
        context = (total - log_odds * has_side) / others
        # 침대는 편했지만 says enough by itself, whatever follows it.
        if clause.targets and clause.is_adjectival and abs(log_odds) >= MIN_LOG_ODDS:
            context = 0
        log_odds += CONTEXT_SHARE * context
        polarity = POSITIVE if log_odds > 0 else NEGATIVE
        # To go against its row, a clause must say what something is like, or what it does.
        is_mere_act = clause.predicate is None or is_empty(clause.predicate)
        least = DISSENT if log_odds * context < 0 else MIN_LOG_ODDS
        if clause.is_request:
            polarity = REQUEST
        elif not has_side or abs(log_odds) < least or (is_mere_act and log_odds * context < 0):
            polarity = NEUTRAL
        for aside in clause.asides:
            lean = leans[aside.alone(text)]
            if polarity != NEUTRAL and lean.salience >= salient and lean.log_odds * log_odds > 0:
                add(aside, aside.targets[0], polarity, lean.log_odds)
        # A bare 고쳐 주세요 is about what was just described.
        targets = clause.targets or (topics if clause.is_request else ())
        for target in targets or [None] * (polarity != NEUTRAL):
            add(clause, target, polarity, log_odds)
            continues = True
        continues, topics = continues and not clause.closes_sentence, clause.targets
    review.opinions.sort(key=lambda opinion: opinion.start)
    return review
