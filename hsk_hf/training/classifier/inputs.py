"""Read and check everything that a run needs, before any long work starts."""

import dataclasses
import hashlib
import json
import logging
from dataclasses import dataclass
from typing import Any

from hsk_hf.data.copies import count_copies
from hsk_hf.data.corpus import Corpus, read_corpus
from hsk_hf.data.files import user_path
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.data.splits import folds, hold_out
from hsk_hf.data.texts import EVALUATION_SPLITS, TRAINING_SPLITS, read_documents
from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.errors import InputError
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.models.tasks import find_task
from hsk_hf.nn.parser import Parser
from hsk_hf.saving.loading import load
from hsk_hf.saving.parts import PARSER
from hsk_hf.text.analyzers import DEFAULT_ANALYZER, find_analyzer
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.granularities import SUBWORD
from hsk_hf.training.classifier.bases import Foundation, find_foundation
from hsk_hf.training.classifier.blending import Split
from hsk_hf.training.classifier.presets import PRESETS, Preset, adapted
from hsk_hf.training.options import NO_BASE, TrainOptions

logger = logging.getLogger(__name__)

NAMED_PRIORS = ("parser", "treebank", "rules", "none")
FOLDS = 5
# Up to these sizes a validation slice would decide nothing, and cross-validation is quick.
FEW_ROWS, FEW_CHARACTERS = 2500, 300_000


@dataclass
class Inputs:
    classes: list[str]
    corpus: Corpus  # All rows, in their own order, so that another seed finds them in the cache.
    training: list[int]
    splits: list[Split]  # One with a validation slice or file, several folds, or none.
    held_out: bool  # Whether the validation rows were taken from the training file.
    unlabeled: list[str]
    prior: str | Parser | list[GoldSentence] | None  # None keeps the prior of `earlier`.
    earlier: tuple[HSKForSequenceClassification, HSKTokenizer] | None
    foundation: Foundation
    preset: Preset
    analyzer: str
    granularity: str
    resumes_format_1: bool

    @property
    def validation(self) -> list[int]:
        """The rows that the network itself never learns."""
        return self.splits[0][1] if len(self.splits) == 1 else []

    def digest(self) -> str:
        rows = [self.corpus.texts, self.corpus.labels, self.validation]
        prior: Any = self.prior.shape if isinstance(self.prior, Parser) else self.prior
        if isinstance(prior, list):
            prior = [(sentence.words, sentence.ends) for sentence in prior]
        return hashlib.sha256(json.dumps([*rows, self.unlabeled, prior]).encode()).hexdigest()


def read_inputs(data: Any, options: TrainOptions, resumes_format_1: bool = False) -> Inputs:
    """A run that format 1 began goes on with the defaults of that time."""
    earlier = None if options.from_model is None else load(options.from_model)
    task = find_task(_inherit(options.task, earlier[0].task.name if earlier else None))
    corpus = read_corpus(data, options, TRAINING_SPLITS, task)
    task.check(corpus.labels)
    classes, training = corpus.classes, list(range(len(corpus.texts)))
    analyzer = (
        _inherit(options.analyzer, earlier[1].analyzer if earlier else None) or DEFAULT_ANALYZER
    )
    granularity = (
        _inherit(options.granularity, earlier[1].granularity if earlier else None) or SUBWORD
    )
    find_analyzer(analyzer)
    if earlier and options.base is not None:
        raise InputError("--from keeps that model's base; leave out --base")
    preset = PRESETS[options.preset]
    has_base = preset.has_base and not (earlier or resumes_format_1)
    foundation = find_foundation(options.base or (None if has_base else NO_BASE))
    backbone = earlier[0].config.backbone if earlier else foundation.backbone
    if backbone == "encoder" and granularity != SUBWORD:
        raise InputError(
            f"an encoder has its own pieces, so it cannot use --granularity {granularity}"
        )
    usual = "treebank" if resumes_format_1 and preset.prior == "parser" else preset.prior
    prior = _prior(options.prior or (None if earlier else usual), options.encoding)
    held_out = options.eval is None and options.eval_split is None
    splits = fold_splits(corpus, options.seed) if backbone == "base" and is_few(corpus) else []
    if not held_out:
        given = _given_validation(data, options, corpus)
        corpus = Corpus(corpus.texts + given.texts, corpus.labels + given.labels, task=task)
        splits = [(training, list(range(len(training), len(corpus.texts))))]
    elif not splits:
        training, validation = hold_out(corpus, options.seed)
        splits = [(training, validation)] if validation else []
    if options.teacher is not None:
        from hsk_hf.training.classifier.teacher import teacher_columns  # Slow to import.

        teacher_columns(options.teacher, classes)
    return Inputs(
        classes=classes,
        corpus=corpus,
        training=training,
        splits=splits,
        held_out=held_out,
        unlabeled=_unlabeled(options),
        prior=prior,
        earlier=earlier,
        foundation=foundation,
        preset=adapted(options.preset, backbone, "none" if prior == "none" else None),
        analyzer=analyzer,
        granularity=granularity,
        resumes_format_1=resumes_format_1,
    )


def is_few(corpus: Corpus) -> bool:
    return len(corpus.texts) <= FEW_ROWS and sum(map(len, corpus.texts)) <= FEW_CHARACTERS


def fold_splits(corpus: Corpus, seed: int, count: int = FOLDS) -> list[Split]:
    """Empty, if there are too few different texts to fill the folds."""
    fold_of = folds(corpus, count, seed)
    if len(set(fold_of)) < count:
        return []
    rows = range(len(fold_of))
    return [
        (
            [row for row in rows if fold_of[row] != fold],
            [row for row in rows if fold_of[row] == fold],
        )
        for fold in range(count)
    ]


def _inherit(chosen: str | None, trained: str | None) -> str | None:
    if chosen and trained and chosen != trained:
        raise InputError(f"--from names a model that uses {trained}, not {chosen}")
    return chosen or trained


def _prior(name: Any, encoding: str | None) -> str | Parser | list[GoldSentence] | None:
    if name is None or name in NAMED_PRIORS:
        return name
    if user_path(name).is_file():
        return read_phrases(name, encoding)
    if not user_path(name).exists() and (str(name).count("/") != 1 or user_path(name).suffix):
        raise InputError(f"the prior {name} is neither a file nor one of {', '.join(NAMED_PRIORS)}")
    return PARSER.load(name)


def _given_validation(data: Any, options: TrainOptions, training: Corpus) -> Corpus:
    source = data if options.eval is None else options.eval
    split, task = dataclasses.replace(options, split=options.eval_split), training.task
    given = read_corpus(source, split, ("validation", *EVALUATION_SPLITS), task)
    if options.eval is None and given.texts == training.texts:
        raise InputError("--eval-split names the training rows; give another split or --eval")
    known = set(training.classes)
    rows = [row for row, label in enumerate(given.labels) if known >= set(task.outputs([label]))]
    if not rows:
        raise InputError("no label of the validation data occurs in the training data")
    if lost := len(given.labels) - len(rows):
        unseen = ", ".join(sorted(set(given.classes) - known)[:10])
        logger.warning("left out %d validation rows with labels not in training: %s", lost, unseen)
    given = given.take(rows)
    if copies := count_copies(given.texts, training.texts):
        message = (
            "%d of the %d validation rows are copies of training rows, which raises the scores"
        )
        logger.warning(message, copies, len(rows))
    return given


def _unlabeled(options: TrainOptions) -> list[str]:
    if options.unlabeled is None:
        return []
    reading = ReadOptions(encoding=options.encoding)
    try:
        documents = read_documents(options.unlabeled, reading, TRAINING_SPLITS)
    except InputError:
        if options.text_column is None:
            raise
        columns = {"text_column": options.text_column, "no_header": options.no_header}
        reading = dataclasses.replace(reading, **columns)
        documents = read_documents(options.unlabeled, reading, TRAINING_SPLITS)
    return [document.text for document in documents if document.text.strip()]
