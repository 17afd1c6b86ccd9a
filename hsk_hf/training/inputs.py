"""Step 1: read and check everything that a run needs, before any long work starts."""

import dataclasses
import logging
from dataclasses import dataclass
from typing import Any

from hsk_hf.config import TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.readers import EVALUATION_SPLITS, TRAINING_SPLITS, read_documents
from hsk_hf.model.backbones import BACKBONES, OnEncoder, Pretrained
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.model.tasks import find_task
from hsk_hf.options import NO_BASE, ReadOptions, TrainOptions
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases
from hsk_hf.saving.loading import PARSER, SavedFiles, explaining, load
from hsk_hf.saving.locations import SHIPPED_BASE, find_model
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.tokenizer import SUBWORD, TextEncoder
from hsk_hf.text.words import count_copies
from hsk_hf.training.settings import PRESETS, Preset, adapted
from hsk_hf.training.teacher import teacher_columns

logger = logging.getLogger(__name__)

NAMED_PRIORS = ("parser", "treebank", "rules", "none")


@dataclass(frozen=True)
class Inputs:
    """Every later step numbers the rows as `corpus` does, with `unlabeled` after its last."""

    options: TrainOptions
    corpus: Corpus  # The rows of DATA, and then those of --eval.
    own_rows: int  # How many are of DATA.
    classes: list[str]
    unlabeled: list[str]
    prior: str | Parser | list[GoldSentence] | None  # None keeps the prior of `earlier`.
    earlier: tuple[Classifier, TextEncoder] | None  # The model that --from names.
    pretrained: Pretrained
    tokenizer: TokenizerConfig
    preset: Preset


def read(data: Any, options: TrainOptions) -> Inputs:
    earlier = None if options.from_model is None else load(options.from_model)
    task = find_task(_inherit(options.task, earlier[0].task.name if earlier else None))
    separator = options.label_separator or (earlier[0].config.label_separator if earlier else None)
    reading = dataclasses.replace(options, label_separator=separator)
    own = corpus = read_corpus(data, reading, TRAINING_SPLITS, task)
    classes = _classes(own, earlier[0].config.labels if earlier else [], options.keep_labels)
    preset = PRESETS[options.preset]
    usual = None if earlier else preset.prior
    prior = _prior(options.prior or usual, options.encoding)
    tokenizer = _tokenizer(options, earlier[1].config if earlier else None, prior)
    pretrained = Pretrained({"backbone": NO_BASE}, {})
    if not earlier:
        pretrained = _pretrained(options, preset.has_base, own.texts)
    kind = earlier[0].config.backbone if earlier else pretrained.config["backbone"]
    backbone = BACKBONES[kind]
    changes = backbone.preset
    if options.freeze_encoder and pretrained.config["backbone"] != "encoder":
        raise InputError("--freeze-encoder needs --base with a Hugging Face encoder")
    if backbone.own_tokenizer and tokenizer.granularity != SUBWORD:
        raise InputError(
            f"an encoder has its own pieces, so it cannot use --granularity {options.granularity}"
        )
    if options.eval is not None or options.eval_split is not None:
        given = _given_validation(data, reading, own, classes)
        corpus = dataclasses.replace(
            own, texts=own.texts + given.texts, labels=own.labels + given.labels
        )
    if options.teacher is not None:
        teacher_columns(options.teacher, classes)
    return Inputs(
        options=options,
        corpus=corpus,
        own_rows=len(own.texts),
        classes=classes,
        unlabeled=_unlabeled(options),
        prior=prior,
        earlier=earlier,
        pretrained=pretrained,
        tokenizer=tokenizer,
        preset=adapted(preset, changes, has_prior=prior != "none"),
    )


def _classes(corpus: Corpus, earlier: list[str], keep: bool) -> list[str]:
    if keep and len(earlier) > 1:
        return earlier + [name for name in corpus.classes if name not in earlier]
    corpus.task.check(corpus.labels)
    if len(earlier) > 1 and (lost := sorted(set(earlier) - set(corpus.classes))):
        message = "these labels have no rows and are dropped: %s; --keep-labels keeps them"
        logger.warning(message, ", ".join(lost))
    return corpus.classes


def _tokenizer(
    options: TrainOptions, earlier: TokenizerConfig | None, prior: Any
) -> TokenizerConfig:
    usual = TokenizerConfig(analyzes=False)
    chosen: dict[str, Any] = {
        name: _inherit(getattr(options, name), getattr(earlier, name, None)) or getattr(usual, name)
        for name in ("analyzer", "granularity")
    }
    is_by_morphemes = (
        prior.needs_analyzer if isinstance(prior, Parser) else prior in NAMED_PRIORS[1:]
    )
    analyzes = options.analyze_texts or is_by_morphemes
    if earlier is not None:
        return dataclasses.replace(earlier, analyzes=earlier.analyzes or analyzes)
    find_analyzer(chosen["analyzer"])
    is_usual = usual.analyzes or PRESETS[options.preset].analyzes
    analyzes = analyzes or is_usual or chosen["granularity"] != SUBWORD
    return dataclasses.replace(usual, **chosen, analyzes=analyzes)


def _pretrained(options: TrainOptions, has_base: bool, texts: list[str]) -> Pretrained:
    """An encoder gets the package's base beside it."""
    found = _read_backbone(options.base or (SHIPPED_BASE if has_base else NO_BASE), texts)
    if found.config["backbone"] == "encoder":
        base = _read_backbone(SHIPPED_BASE, texts) if has_base else None
        return OnEncoder.with_base(found, base, options.freeze_encoder)
    return found


def _read_backbone(name: Any, texts: list[str]) -> Pretrained:
    if name == NO_BASE:
        return Pretrained({"backbone": NO_BASE}, {})
    is_bare_id = "/" not in str(name) and "-" in str(name) and not user_path(name).exists()
    source = SavedFiles(name if is_bare_id else find_model(name, "base"))  # As "xlm-roberta-base".
    with explaining(f"cannot use the base {source.name}"):
        for key, backbone in BACKBONES.items():
            if backbone.accepts(source.config):
                found = backbone.start_from(source, texts)
                return found._replace(config=found.config | {"backbone": key})
        raise InputError(f"it is of type {source.config['model_type']!r}, not 'hsk-base'")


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


def _given_validation(
    data: Any, options: TrainOptions, training: Corpus, classes: list[str]
) -> Corpus:
    source = data if options.eval is None else options.eval
    split = dataclasses.replace(
        options, split=options.eval_split, label_separator=training.separator
    )
    task = training.task
    given = read_corpus(source, split, ("validation", *EVALUATION_SPLITS), task)
    if options.eval is None and given.texts == training.texts:
        raise InputError("--eval-split names the training rows; give another split or --eval")
    known = set(classes)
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
