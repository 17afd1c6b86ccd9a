"""The one route from texts to opinions with their aspects, for the commands and the pipeline."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hsk_hf.apps.opinions.aspects import (
    Aspect,
    AspectMatcher,
    Synonyms,
    assign_by_evidence,
    propose_aspects,
    read_aspects,
)
from hsk_hf.apps.opinions.reviews import NEGATIVE, POSITIVE, Review, read_reviews, shipped_sentiment
from hsk_hf.errors import InputError
from hsk_hf.inference import classify, load_to_run
from hsk_hf.io.dictionary import read_dictionary
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.analyzers import KiwiAnalyzer
from hsk_hf.text.document import Document, chunks_of
from hsk_hf.text.tokenizer import Tokenizer

Loaded = tuple[Classifier, Tokenizer]

CHUNK_CHARACTERS = 50_000  # Of the reviews that get their aspects together.


class OpinionOptions(NamedTuple):
    """The flags of the same names.

    Attributes:
        aspect: Each is `NAME` or `NAME: WORDS`.
        aspect_model: A multi-label model, whose labels are the aspects.
        synonyms: A file with a line for each thing: its name, and then its other wordings.
        dictionary: A file of names and terms, which the analyser keeps whole.
    """

    aspect: Sequence[str] = ()
    aspect_model: str | os.PathLike | None = None
    synonyms: str | os.PathLike | None = None
    dictionary: str | os.PathLike | None = None


class OpinionFinder:
    """Finds the opinions in texts.

    `sentiment` is by default the package's model. A multi-label one is taken for the aspects.

    Attributes:
        aspects: In the user's order. Proposed ones are known once `read` has begun to yield.
    """

    def __init__(
        self,
        options: OpinionOptions = OpinionOptions(),  # noqa: B008 - it is immutable
        sentiment: Loaded | None = None,
    ) -> None:
        aspect_model: Loaded | None = None
        if options.aspect_model:
            aspect_model = load_to_run(options.aspect_model)
        if sentiment and not aspect_model and _is_multi_label(sentiment[0]):
            aspect_model, sentiment = sentiment, None
        if options.aspect and aspect_model:
            raise InputError("the aspects are either named or a model's; give one of the two")
        if aspect_model and not _is_multi_label(aspect_model[0]):
            raise InputError("a model of aspects must be trained with --task multi-label")
        named = [options.aspect] if isinstance(options.aspect, str) else options.aspect
        self.aspects, self._synonyms = read_aspects(named), Synonyms(options.synonyms)
        terms = read_dictionary(options.dictionary) if options.dictionary else ()
        self._analyzer = KiwiAnalyzer(terms=terms)
        self._matcher = AspectMatcher(self.aspects, self._synonyms) if self.aspects else None
        self._aspect_model = aspect_model
        if aspect_model:
            self.aspects = [Aspect(label, (label,)) for label in aspect_model[0].config.labels]
        self._sentiment = sentiment or shipped_sentiment()
        if not {NEGATIVE, POSITIVE} <= {*self._sentiment[0].config.labels}:
            raise InputError(
                "the model needs the labels negative and positive, or else to be a multi-label "
                "model of aspects"
            )

    def read(
        self,
        texts: Iterable[str | Document],
        has_evidence: bool = False,
        batch_size: int | None = None,
    ) -> Iterator[Review]:
        """Yield a review for each text. To propose aspects, it reads all before it yields one.

        With `has_evidence`, the texts are documents that the model of aspects has classified.
        """
        if self._aspect_model:
            return self._by_evidence(texts, has_evidence, batch_size)
        reviews = self._reviews(texts, batch_size)
        return self._by_words(reviews, self._matcher) if self._matcher else self._proposed(reviews)

    def _reviews(self, texts: Iterable[str | Document], batch_size: int | None) -> Iterator[Review]:
        for review in read_reviews(*self._sentiment, texts, self._analyzer, batch_size):
            for opinion in review.opinions:
                opinion.target = opinion.target and self._synonyms(opinion.target)
                opinion.predicate = opinion.predicate and self._synonyms(opinion.predicate)
            yield review

    def _by_words(self, reviews: Iterable[Review], matcher: AspectMatcher) -> Iterator[Review]:
        for chunk in chunks_of(reviews, lambda review: len(review.text), CHUNK_CHARACTERS):
            matcher.assign(chunk)
            yield from chunk

    def _proposed(self, reviews: Iterable[Review]) -> Iterator[Review]:
        reviews = list(reviews)
        self.aspects = propose_aspects(reviews)
        yield from self._by_words(
            reviews, AspectMatcher(self.aspects, self._synonyms, guesses=False)
        )

    def _by_evidence(
        self, texts: Iterable[str | Document], has_evidence: bool, batch_size: int | None
    ) -> Iterator[Review]:
        assert self._aspect_model
        if not has_evidence:
            plain = (text.text if isinstance(text, Document) else text for text in texts)
            texts = classify(*self._aspect_model, plain, batch_size)
        documents, again = itertools.tee(texts)
        for document, review in zip(documents, self._reviews(again, batch_size), strict=True):
            assert isinstance(document, Document)
            assign_by_evidence(review, document.evidence)
            yield review


def _is_multi_label(model: Classifier) -> bool:
    return model.config.task_type == "multi_label_classification"
