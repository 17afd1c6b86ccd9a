"""`hsk train`: read the files, build a model, hand both to `HSKTrainer`, and save the result."""

import contextlib
import dataclasses
import gc
import hashlib
import json
import logging
import math
import weakref
from dataclasses import dataclass
from typing import Any

from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from hsk_hf.config import FORMAT_VERSION, JsonObject
from hsk_hf.errors import InputError
from hsk_hf.io.files import LOCK, explaining_failed_writes
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.readers import EVALUATION_SPLITS, TRAINING_SPLITS, read_documents
from hsk_hf.model.batches import prefers_bf16
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.model.tasks import find_task
from hsk_hf.options import Data, Location, ReadOptions, TrainOptions, at_revision, takes
from hsk_hf.saving.hub import create_repository, upload
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import RESULTS, read_object
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.text.analysis import caching_in
from hsk_hf.text.tokenizer import TextEncoder
from hsk_hf.text.words import copy_groups, count_copies
from hsk_hf.training import processes, starting, teacher
from hsk_hf.training.card import write_card
from hsk_hf.training.examples import Examples, encode
from hsk_hf.training.settings import HSKTrainingArguments
from hsk_hf.training.splits import hold_out
from hsk_hf.training.trainer import HSKTrainer

logger = logging.getLogger(__name__)

# A run can be resumed only if these are as they were.
FIXED_OPTIONS = (
    *("preset", "analyzer", "granularity", "target_ratio", "teacher", "from_model", "seed"),
    *("max_steps", "epochs", "batch_size", "learning_rate", "gradient_accumulation_steps"),
    *("save_steps", "base", "task", "keep_labels", "analyze_texts", "freeze_encoder"),
)
QUOTED_TEXTS = 3


class FinishedError(InputError):
    """The run that was to be resumed has nothing left to do."""


@takes(TrainOptions)
def train(data: Data, out: Location, options: TrainOptions) -> dict[str, Any]:
    """Train a model on `data`, save it in `out`, and return its validation scores.

    `data` is a file, a folder, a Hub id, a DataFrame or a `datasets.Dataset`. Under
    `accelerate launch`, the first process alone reads and saves, and the others return {}.
    """
    with processes.keeping_random_state():
        try:
            with contextlib.closing(Recipe(data, out, **vars(options))) as recipe:
                trainer = HSKTrainer(**recipe.trainer_arguments)
                trainer.train()
                recipe.finish(trainer)
        except FinishedError as finished:
            logger.info("%s", finished)
    state = processes.join(options)
    state.wait_for_everyone()
    results = read_object(RunFolder(out).path / RESULTS) if state.is_main_process else {}
    return results.get("validation", {})


class Recipe:
    """`train` in two halves, for a user who runs the trainer. It takes the same arguments.

        recipe = Recipe("reviews.csv", "my-model")
        trainer = HSKTrainer(**recipe.trainer_arguments)
        trainer.train()
        scores = recipe.finish(trainer)

    The folder is locked until `finish` or `close`, or until the recipe and its trainer are gone.
    """

    def __init__(self, data: Data, out: Location, **options: Any) -> None:
        options |= at_revision(options.pop("revision", None), options | {"data": data})
        data = options.pop("data", data)
        self._options, self._folder = TrainOptions(**options), RunFolder(out)
        self._name = self._options.hub_model_id or self._folder.path.resolve().name
        self._quoted: list[str] | None = None
        state, folder = processes.join(self._options), self._folder
        if (folder.path / LOCK).exists():
            gc.collect()  # An earlier recipe of this process may be gone but for a cycle.
        with contextlib.ExitStack() as claim, caching_in(folder.scratch):
            begun = None
            if state.is_main_process:
                claim.enter_context(folder.claimed(self._options.resume, self._options.overwrite))
                begun = self._begin(data, state)
            if (begun := broadcast_object_list([begun])[0]) is None:
                raise FinishedError(f"{folder.path} is already finished")
            (model, tokenizer), rows, checkpoint = begun
            with state.main_process_first(), explaining_failed_writes(folder.path):
                training, given = rows.encode(tokenizer, folder.path)
            self._release = weakref.finalize(training.tokens, claim.pop_all().close)
        args = training_arguments(self._options, model, state, folder.path)
        args.resume_from_checkpoint = checkpoint and str(checkpoint)
        self.trainer_arguments = {
            "model": model,
            "args": args,
            "train_dataset": training,
            "eval_dataset": given,
            "processing_class": tokenizer,
        }

    def finish(self, trainer: HSKTrainer) -> dict[str, Any]:
        """Save the trained model, upload it if that was asked for, and return its scores."""
        if trainer.is_world_process_zero():
            name = self._name.rpartition("/")[2]
            save_run(trainer, self._folder, self._options, name, self._quoted)
            self._upload()
        self.close()
        return trainer.validation_scores

    def close(self) -> None:
        """Unlock the folder, without saving anything."""
        self._release()

    def _begin(self, data: Data, state: PartialState) -> tuple | None:
        options, folder = self._options, self._folder
        if options.push_to_hub:
            self._name = create_repository(self._name, options.hub_private)
        if options.resume and folder.is_finished and not options.overwrite:
            self._upload()
            return None
        if options.resume and (adopted := folder.adopt_earlier_checkpoint()):
            logger.warning("an earlier release began this run; it goes on with today's recipe")
            kept: Any = dict.fromkeys(("base", "prior", "preset")) | {"freeze_encoder": False}
            options = dataclasses.replace(options, from_model=adopted, **kept)
        inputs = Inputs.read(data, options)
        checkpoint = folder.begin(inputs.identity(state.num_processes), options.resume)
        if options.card_examples:
            texts = inputs.corpus.texts
            self._quoted = texts[:: math.ceil(len(texts) / QUOTED_TEXTS)]
        return inputs.start(), inputs.rows(state.device), checkpoint

    def _upload(self) -> None:
        if self._options.push_to_hub:
            upload(self._folder.path, self._folder.files, self._name)
            logger.info("uploaded to %s", self._name)


def save_run(
    trainer: HSKTrainer,
    folder: RunFolder,
    options: TrainOptions,
    name: str,
    quoted: list[str] | None = None,
) -> None:
    """Publish the model with its results and its card, which shows the texts `quoted`."""
    notes = {"distilled": bool(options.teacher), "labelled by a model": options.model_labelled}
    with explaining_failed_writes(folder.path):
        trainer.model.save_pretrained(folder.staging)
        trainer.processing_class.save_pretrained(folder.staging)
        trainer.save_results(folder.staging, options.model_labelled)
        write_card(folder.staging, trainer, name, notes, quoted)
        folder.publish()


def training_arguments(
    options: TrainOptions, model: Classifier, state: PartialState, folder: Location
) -> HSKTrainingArguments:
    """Return the options as the trainer's arguments. What they leave open, it fills in."""
    fastest = "bf16" if prefers_bf16(model.config.hidden_size, state.device) else "no"
    precision = processes.choose_precision(options, fastest)
    backbone = model.hsk.embeddings
    tunes_encoder = model.config.backbone == "encoder" and not backbone.is_frozen
    rate: Any = {
        "encoder_learning_rate" if tunes_encoder else "learning_rate": options.learning_rate
    }
    return HSKTrainingArguments(
        output_dir=str(folder),
        seed=options.seed,
        target_ratio=options.target_ratio,
        max_steps=options.max_steps or -1,
        num_train_epochs=options.epochs,
        per_device_train_batch_size=options.batch_size,
        gradient_accumulation_steps=options.gradient_accumulation_steps,
        save_steps=options.save_steps,
        linear_heads=False if options.no_lexicon else None,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        use_cpu=state.device.type == "cpu",
        ddp_timeout=processes.WAIT_SECONDS,
        disable_tqdm=False,
        write_model_card=False,
        **(rate if options.learning_rate else {}),
    )


@dataclass
class Rows:
    """The texts of a run: labelled ones, unlabelled ones, made-up ones, and those of --eval."""

    texts: list[str]
    labels: Any
    made_up: range
    teacher_logits: Any
    guesser: teacher.Guesser | None

    def encode(self, tokenizer: Any, folder: Any) -> tuple[Examples, Examples | None]:
        """Return the training data, and any that was given for validation."""
        examples = encode(tokenizer, self.texts, self.labels, folder)
        examples.is_made_up[self.made_up] = True
        training, given = examples[: self.made_up.stop], examples[self.made_up.stop :]
        training.teacher_logits, training.guesser = self.teacher_logits, self.guesser
        return training, given or None


@dataclass(frozen=True)
class Inputs:
    """All that a run reads, checked before any long work starts."""

    options: TrainOptions
    corpus: Corpus
    given: Corpus  # The rows of --eval.
    classes: list[str]
    unlabeled: list[str]
    prior: starting.Prior | None
    earlier: tuple[Classifier, TextEncoder] | None  # The model that --from names.
    base: str | starting.Encoder | None

    @classmethod
    def read(cls, data: Data, options: TrainOptions) -> "Inputs":
        earlier = None if options.from_model is None else load(options.from_model)
        options = _inherited(options, *earlier) if earlier else options
        corpus = read_corpus(data, options, TRAINING_SPLITS, find_task(options.task))
        classes = _classes(corpus, earlier[0].config.labels if earlier else [], options.keep_labels)
        prior = starting.read_prior(options.prior, options.encoding) if options.prior else None
        base = None if earlier else starting.read_base(options, corpus.texts)
        if options.teacher is not None:
            teacher.teacher_columns(options.teacher, classes)
        is_given = options.eval is not None or options.eval_split is not None
        given = _given_validation(data, options, corpus, classes) if is_given else corpus.take([])
        return cls(options, corpus, given, classes, _unlabeled(options), prior, earlier, base)

    def identity(self, process_count: int) -> JsonObject:
        """Return what must be the same for a run to be resumed."""
        prior: Any = self.prior.shape if isinstance(self.prior, Parser) else self.prior
        if isinstance(prior, list):
            prior = [(sentence.words, sentence.ends) for sentence in prior]
        rows = [[corpus.texts, corpus.labels] for corpus in (self.corpus, self.given)]
        return {name: str(getattr(self.options, name)) for name in FIXED_OPTIONS} | {
            "data": hashlib.sha256(json.dumps([rows, self.unlabeled, prior]).encode()).hexdigest(),
            "processes": str(process_count),
            "format": str(FORMAT_VERSION),
        }

    def start(self) -> starting.Start:
        corpus, options = self.corpus, self.options
        task = {
            "id2label": dict(enumerate(self.classes)),
            "problem_type": corpus.task.problem_type,
            "label_separator": corpus.separator,
        }
        if self.earlier:
            return starting.continued_model(options, self.earlier, self.prior, task)
        texts = corpus.texts
        if self.base is None and not self.given.texts:  # The trainer will hold out these rows.
            held = set(
                hold_out(copy_groups(texts), corpus.task.strata(corpus.labels), options.seed)
            )
            texts = [text for row, text in enumerate(texts) if row not in held]
        return starting.new_model(options, self.base, self.prior, texts + self.unlabeled, task)

    def rows(self, device: Any) -> Rows:
        corpus, options = self.corpus, self.options
        texts, cells = corpus.texts + self.unlabeled, corpus.labels + [None] * len(self.unlabeled)
        first_made_up = len(texts)
        if self.earlier and not set(self.classes) <= set(corpus.classes):
            made_up, names = teacher.replay(*self.earlier, corpus, options.seed)
            texts, cells = texts + made_up, cells + names
        logits, guesser = None, None
        if options.teacher is not None:
            logits = teacher.teacher_logits(options.teacher, texts, self.classes, device)
        elif self.base is not None and corpus.task is find_task(None):
            guesser = teacher.Guesser.of(corpus, self.classes, self.unlabeled, options.seed)
        labels = corpus.task.encode(cells + self.given.labels, self.classes)
        made_up_rows = range(first_made_up, len(texts))
        return Rows(texts + self.given.texts, labels, made_up_rows, logits, guesser)


def _inherited(options: TrainOptions, model: Classifier, tokenizer: TextEncoder) -> TrainOptions:
    """Return the options with the settings that `--from` keeps, and refuse any that differ."""
    kept: Any = {
        "task": model.task.name,
        "preset": model.config.preset,
        "analyzer": tokenizer.config.analyzer,
        "granularity": tokenizer.config.granularity,
    }
    for name, trained in kept.items():
        if (chosen := getattr(options, name)) not in (None, trained):
            raise InputError(f"--from names a model that uses {trained}, not {chosen}")
    if options.freeze_encoder:
        raise InputError("--freeze-encoder needs --base with a Hugging Face encoder")
    separator = options.label_separator or model.config.label_separator
    return dataclasses.replace(options, **kept, label_separator=separator)


def _classes(corpus: Corpus, earlier: list[str], keep: bool) -> list[str]:
    if keep and len(earlier) > 1:
        return earlier + [name for name in corpus.classes if name not in earlier]
    corpus.task.check(corpus.labels)
    if len(earlier) > 1 and (lost := sorted(set(earlier) - set(corpus.classes))):
        message = "these labels have no rows and are dropped: %s; --keep-labels keeps them"
        logger.warning(message, ", ".join(lost))
    return corpus.classes


def _given_validation(
    data: Any, options: TrainOptions, training: Corpus, classes: list[str]
) -> Corpus:
    source = data if options.eval is None else options.eval
    split = dataclasses.replace(
        options, split=options.eval_split, label_separator=training.separator
    )
    task = training.task
    try:
        given = read_corpus(source, split, ("validation", *EVALUATION_SPLITS), task)
    except InputError as error:
        raise InputError(str(error).replace("--split", "--eval-split")) from error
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
        columns: Any = {"text_column": options.text_column, "no_header": options.no_header}
        reading = dataclasses.replace(reading, **columns)
        documents = read_documents(options.unlabeled, reading, TRAINING_SPLITS)
    return [document.text for document in documents if document.text.strip()]
