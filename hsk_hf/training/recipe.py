"""The recipe of `hsk train`: read, split, prepare, train, stack and save."""

import contextlib
import copy
import gc
import hashlib
import json
import logging
import math
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list
from torch import Tensor
from transformers import PrinterCallback
from transformers.trainer_utils import IntervalStrategy

from hsk_hf.config import FORMAT_VERSION
from hsk_hf.cores import frozen_gc
from hsk_hf.errors import InputError
from hsk_hf.inference import outputs_of
from hsk_hf.io.files import LOCK, explaining_failed_writes
from hsk_hf.model.batches import prefers_bf16
from hsk_hf.model.parser import Parser
from hsk_hf.options import TrainOptions
from hsk_hf.saving.hub import create_repository, upload
from hsk_hf.saving.locations import RESULTS, read_object
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.text.display import progress
from hsk_hf.training import processes, stacking
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.card import write_card
from hsk_hf.training.examples import Examples, passages
from hsk_hf.training.inputs import Inputs, read
from hsk_hf.training.preparing import Prepared, prepare
from hsk_hf.training.settings import plan
from hsk_hf.training.splits import Splits, split
from hsk_hf.training.trainer import HSKTrainer

logger = logging.getLogger(__name__)

# A run can be resumed only if these are as they were.
FIXED_OPTIONS = (
    *("preset", "analyzer", "granularity", "target_ratio", "teacher", "from_model", "seed"),
    *("max_steps", "epochs", "batch_size", "learning_rate", "gradient_accumulation_steps"),
    *("save_steps", "base", "task", "keep_labels", "analyze_texts", "freeze_encoder"),
)


class FinishedError(InputError):
    """The run that was to be resumed has nothing left to do."""


def train(data: Any, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Train a model on `data`, save it in `out`, and return its validation scores.

    `data` is a file, a folder, a Hub id, a DataFrame or a `datasets.Dataset`. The options are those
    of `hsk train`, with underscores, and `from_model` for `--from`. Under `accelerate launch`,
    the first process alone reads, analyses and saves, and the others return an empty dict.
    """
    try:
        with contextlib.closing(Recipe(data, out, **options)) as recipe:
            trainer = HSKTrainer(**recipe.trainer_arguments)
            trainer.train()
            if trainer.is_world_process_zero():
                recipe.finish(trainer)
    except FinishedError as finished:
        logger.info("%s", finished)
    state = processes.join(TrainOptions(**options))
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

    def __init__(self, data: Any, out: str | os.PathLike, **options: Any) -> None:
        self._options, self._folder = TrainOptions(**options), RunFolder(out)
        self._name = self._options.hub_model_id or self._folder.path.resolve().name
        self._quoted: list[str] | None = None
        state = processes.join(self._options)
        if (self._folder.path / LOCK).exists():
            gc.collect()  # An earlier recipe of this process may be gone but for a cycle.
        with contextlib.ExitStack() as claim:
            begun = None
            if state.is_main_process:
                claim.enter_context(
                    self._folder.claimed(self._options.resume, self._options.overwrite)
                )
                begun = self._begin(data, state)
            if (begun := broadcast_object_list([begun])[0]) is None:
                raise FinishedError(f"{self._folder.path} is already finished")
            self._splits, self._prepared, checkpoint = begun
            self._release = weakref.finalize(self._prepared.examples.file, claim.pop_all().close)
        splits, prepared = self._splits, self._prepared
        args = training_arguments(prepared, splits, self._options, self._folder.path)
        args.resume_from_checkpoint = checkpoint and str(checkpoint)
        self.trainer_arguments = {
            "model": copy.deepcopy(prepared.model),
            "args": args,
            "train_dataset": training_examples(prepared, splits.training),
            "eval_dataset": validation_examples(prepared, splits.validation),
            "processing_class": prepared.tokenizer,
        }
        self._trains_folds = len(splits.folds) > 1 or bool(splits.folds and splits.from_scratch)
        self._out_of_fold: Tensor | None = None
        if self._trains_folds and state.num_processes > 1:  # Only the first may come to `finish`.
            self._out_of_fold = out_of_fold_logits(prepared, splits, args)

    def finish(self, trainer: HSKTrainer) -> dict[str, Any]:
        """Give the trained model its linear heads, save it, and return the validation scores."""
        splits, prepared, args = self._splits, self._prepared, trainer.args
        logger.info("cross-validating" if self._trains_folds else "fitting the scores")
        model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        if self._out_of_fold is not None:
            logits = [self._out_of_fold]
        elif self._trains_folds:
            logits = [out_of_fold_logits(prepared, splits, args)]
        else:
            logits = [
                outputs_of(model, prepared.examples.take(test)).logits for _, test in splits.folds
            ]
        with_linear = prepared.preset.lexicon and not self._options.no_lexicon
        stacked = stacking.stack(
            model, prepared, splits, logits, args.teacher_temperature, with_linear
        )
        stacking.install(model, stacked, prepared, splits)
        scores = stacking.validation_scores(model, stacked, prepared, splits)
        if trainer.is_world_process_zero():
            with explaining_failed_writes(self._folder.path):
                self._save(trainer, scores)
            self._upload()
        self._release()
        return scores

    def close(self) -> None:
        """Unlock the folder, without saving anything."""
        self._prepared.examples.close()
        self._release()

    def _begin(self, data: Any, state: Any) -> tuple | None:
        options, folder = self._options, self._folder
        if options.push_to_hub:
            self._name = create_repository(self._name, options.hub_private)
        if options.resume and folder.is_finished and not options.overwrite:
            self._upload()
            return None
        inputs = read(data, options)
        splits = split(inputs)
        checkpoint = folder.begin(_identity(inputs, splits, state.num_processes), options.resume)
        if options.card_examples:
            self._quoted = inputs.corpus.take(
                splits.training[:: math.ceil(len(splits.training) / 3)]
            ).texts
        return splits, prepare(inputs, splits, state.device, folder.scratch), checkpoint

    def _save(self, trainer: HSKTrainer, scores: dict[str, Any]) -> None:
        staging = self._folder.staging
        trainer.model.save_pretrained(staging)
        trainer.processing_class.save_pretrained(staging)
        results: dict[str, Any] = {"validation": scores, "history": trainer.state.log_history}
        results |= {"model_labelled": True} if self._options.model_labelled else {}
        content = json.dumps(results, ensure_ascii=False, indent=1)
        (staging / RESULTS).write_text(content, encoding="utf-8", errors="backslashreplace")
        settings = {
            "preset": self._options.preset,
            "granularity": self._prepared.tokenizer.granularity,
            "distilled": self._options.teacher is not None,
            "labelled by a model": self._options.model_labelled,
        }
        write_card(staging, trainer, self._name.rpartition("/")[2], scores, settings, self._quoted)
        self._folder.publish()

    def _upload(self) -> None:
        if self._options.push_to_hub:
            upload(self._folder.path, self._folder.files, self._name)
            logger.info("uploaded to %s", self._name)


def _identity(inputs: Inputs, splits: Splits, process_count: int) -> dict[str, str]:
    """Return what must be the same for a run to be resumed. Earlier releases recorded it too."""
    prior: Any = inputs.prior.shape if isinstance(inputs.prior, Parser) else inputs.prior
    if isinstance(prior, list):
        prior = [(sentence.words, sentence.ends) for sentence in prior]
    data = [inputs.corpus.texts, inputs.corpus.labels, splits.validation, inputs.unlabeled, prior]
    return {name: str(getattr(inputs.options, name)) for name in FIXED_OPTIONS} | {
        "data": hashlib.sha256(json.dumps(data).encode()).hexdigest(),
        "processes": str(process_count),
        "format": str(FORMAT_VERSION),
    }


LOG_ENTRIES = 40


def training_arguments(
    prepared: Prepared, splits: Splits, options: TrainOptions, folder: Path
) -> HSKTrainingArguments:
    state, model = processes.join(options), prepared.model
    examples = training_examples(prepared, splits.training)
    schedule = plan(
        prepared.preset,
        rows=len(examples),
        tokens=int(examples.lengths.sum()),
        batches_per_step=state.num_processes * options.gradient_accumulation_steps,
        batch_size=options.batch_size,
        epochs=options.epochs,
        max_steps=options.max_steps,
    )
    fastest = "bf16" if prefers_bf16(model.config.hidden_size, state.device) else "no"
    precision = processes.choose_precision(options, fastest)
    chosen: dict[str, Any] = dict(prepared.preset.arguments)
    if not model.task.smooths:  # Or transformers would warn that it cannot.
        chosen["label_smoothing_factor"] = 0.0
    if options.learning_rate is not None:
        has_encoder = hasattr(model.hsk.embeddings, "encoder")
        chosen["encoder_learning_rate" if has_encoder else "learning_rate"] = options.learning_rate
    return HSKTrainingArguments(
        output_dir=str(folder),
        seed=options.seed,
        target_ratio=options.target_ratio,
        max_steps=schedule.steps,
        per_device_train_batch_size=schedule.batch_size,
        per_device_eval_batch_size=schedule.batch_size,
        gradient_accumulation_steps=options.gradient_accumulation_steps,
        eval_strategy="steps",
        eval_steps=options.save_steps or schedule.steps_between_validations,
        logging_steps=math.ceil(schedule.steps / LOG_ENTRIES),
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        # Without this, several CPU processes would each train a model of their own.
        use_cpu=processes.on_cpu(options),
        ddp_timeout=processes.WAIT_SECONDS,
        disable_tqdm=False,
        write_model_card=False,
        **chosen,
    )


def training_examples(prepared: Prepared, rows: list[int]) -> Examples:
    examples = prepared.examples.take(rows + prepared.unlabeled + prepared.taught)
    return passages(examples, prepared.most_passages) if prepared.preset.passages else examples


def validation_examples(prepared: Prepared, rows: list[int]) -> Examples | None:
    """Where long texts are not learned whole, their openings choose the checkpoint."""
    examples = prepared.examples.take(rows)
    return (passages(examples, 1) if prepared.most_passages else examples) or None


def out_of_fold_logits(prepared: Prepared, splits: Splits, args: HSKTrainingArguments) -> Tensor:
    """Return the logits of `splits.scored`, each from a network that was trained without it.

    A fold is trained as the run itself is, for as many epochs. Every process must call this.
    """
    rows, logits = [], []
    for fold in progress("Cross-validating", splits.folds, "fold"):
        model, own = copy.deepcopy(prepared.fold_model), copy.copy(args)
        own.max_steps = math.ceil(args.max_steps * len(fold.train) / len(splits.training))
        own.save_strategy = own.logging_strategy = IntervalStrategy.NO
        own.disable_tqdm, own.report_to, own.resume_from_checkpoint = True, [], None
        own.push_to_hub = own.write_model_card = False
        with tempfile.TemporaryDirectory() as own.output_dir, frozen_gc():
            trainer = HSKTrainer(model, own, train_dataset=training_examples(prepared, fold.train))
            trainer.remove_callback(PrinterCallback)
            trainer.train()
        model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        logits.append(outputs_of(model, prepared.examples.take(fold.test)).logits)
        rows += fold.test
    return torch.cat(logits)[torch.tensor(rows).argsort()]


__all__ = ["Recipe", "train"]
