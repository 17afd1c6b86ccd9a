"""Read and check everything that a run needs, before any long work starts."""

import dataclasses
import hashlib
import json
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsk_hf.data.copies import count_copies
from hsk_hf.data.corpus import (
    EVALUATION_SPLITS,
    TRAINING_SPLITS,
    Corpus,
    hold_out,
    read_corpus,
    read_texts,
)
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.errors import InputError
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.options import TrainOptions
from hsk_hf.persistence.loading import load
from hsk_hf.text.analyzers import DEFAULT_ANALYZER, find_analyzer
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.granularities import SUBWORD
from hsk_hf.training.recipe.presets import PRESETS

logger = logging.getLogger(__name__)

NAMED_PRIORS = ("none", "rules", "treebank")


@dataclass
class Inputs:
    classes: list[str]
    corpus: Corpus  # All rows, in their own order, so that another seed finds them in the cache.
    training: list[int]
    validation: list[int]
    held_out: bool  # Whether the validation rows were taken from the training file.
    unlabeled: list[str]
    prior: str | list[GoldSentence] | None  # None keeps the prior of `base`.
    base: tuple[HSKForSequenceClassification, HSKTokenizer] | None
    analyzer: str
    granularity: str

    def digest(self) -> str:
        rows = [self.corpus.texts, self.corpus.labels, self.validation]
        content = json.dumps([*rows, self.unlabeled, self.prior])
        return hashlib.sha256(content.encode()).hexdigest()


def read_inputs(data: Any, options: TrainOptions) -> Inputs:
    corpus = read_corpus(data, options, TRAINING_SPLITS)
    classes = _check_classes(corpus)
    held_out = options.eval is None and options.eval_split is None
    if held_out:
        training, validation = hold_out(corpus, options.seed)
    else:
        source = data if options.eval is None else options.eval
        split = dataclasses.replace(options, split=options.eval_split)
        given = read_corpus(source, split, ("validation", *EVALUATION_SPLITS))
        if options.eval is None and given.texts == corpus.texts:
            raise InputError("--eval-split names the training rows; give another split or --eval")
        given, size = _known_rows(given, classes), len(corpus.texts)
        if copies := count_copies(given.texts, corpus.texts):
            logger.warning(
                "%d of the %d validation rows are copies of training rows, which raises the scores",
                *(copies, len(given.texts)),
            )
        corpus = Corpus(corpus.texts + given.texts, corpus.labels + given.labels)
        training, validation = list(range(size)), list(range(size, len(corpus.texts)))
    base = None if options.from_model is None else load(options.from_model)
    analyzer = _inherit(options.analyzer, base[1].analyzer if base else None) or DEFAULT_ANALYZER
    granularity = _inherit(options.granularity, base[1].granularity if base else None) or SUBWORD
    find_analyzer(analyzer)
    prior = options.prior or (None if base else PRESETS[options.preset].prior)
    if prior is not None and prior not in NAMED_PRIORS:
        if not Path(prior).exists():
            raise InputError(f"the prior {prior} is neither a file nor one of {NAMED_PRIORS}")
        prior = read_phrases(prior, options.encoding)
    if options.teacher is not None:
        from hsk_hf.training.recipe.teacher import teacher_columns  # Slow to import.

        teacher_columns(options.teacher, classes)
    unlabeled = _unlabeled(options)
    return Inputs(
        classes,
        corpus,
        training,
        validation,
        held_out,
        unlabeled,
        prior,
        base,
        analyzer,
        granularity,
    )


def _inherit(chosen: str | None, trained: str | None) -> str | None:
    if chosen and trained and chosen != trained:
        raise InputError(f"--from names a model that uses {trained}, not {chosen}")
    return chosen or trained


def _check_classes(corpus: Corpus) -> list[str]:
    counts = Counter(corpus.labels)
    if len(counts) < 2:
        raise InputError(
            f"every row has the label {corpus.labels[0]!r}; training needs two classes"
        )
    lone = [name for name, count in counts.items() if count == 1]
    if len(lone) > max(20, len(corpus.labels) / 2):
        raise InputError(f"{len(lone)} labels occur only once; is --label-column the right one?")
    if lone:
        logger.warning("classes of one row are trained on, not validated: %s", ", ".join(lone[:10]))
    return corpus.classes


def _known_rows(validation: Corpus, classes: list[str]) -> Corpus:
    rows = [row for row, label in enumerate(validation.labels) if label in classes]
    if not rows:
        raise InputError("no label of the validation data occurs in the training data")
    if lost := len(validation.labels) - len(rows):
        unseen = ", ".join(sorted(set(validation.labels) - set(classes))[:10])
        logger.warning("left out %d validation rows with labels not in training: %s", lost, unseen)
    return validation.take(rows)


def _unlabeled(options: TrainOptions) -> list[str]:
    if options.unlabeled is None:
        return []
    reading = ReadOptions(encoding=options.encoding)
    try:
        rows = read_texts(options.unlabeled, reading, TRAINING_SPLITS)
    except InputError:
        if options.text_column is None:
            raise
        reading = dataclasses.replace(reading, text_column=options.text_column)
        rows = read_texts(options.unlabeled, reading, TRAINING_SPLITS)
    return [text for text, _ in rows if text.strip()]
