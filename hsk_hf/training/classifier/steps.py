"""The steps of `hsk train`, for a user who wants to run the trainer themselves."""

import json
import logging
import math
import os
from pathlib import Path
from typing import Any

import torch

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.data.files import user_path
from hsk_hf.evaluation import MAX_CONFUSION_CLASSES
from hsk_hf.nn.precision import prefers_bf16
from hsk_hf.saving.ownership import RESULTS
from hsk_hf.training import processes
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.classifier.finishing import Finishing
from hsk_hf.training.classifier.inputs import Inputs, read_inputs
from hsk_hf.training.classifier.passages import passages
from hsk_hf.training.classifier.presets import PRESETS, plan
from hsk_hf.training.classifier.start import Start, make_start
from hsk_hf.training.options import TrainOptions
from hsk_hf.training.trainer import HSKTrainer
from hsk_hf.writers.card import write_card

logger = logging.getLogger(__name__)

LOG_ENTRIES = 40


class Recipe:
    """Reads `data` and makes all that `HSKTrainer` takes. The options are those of `train`.

    recipe = Recipe("reviews.csv", "my-model")
    trainer = HSKTrainer(**recipe.trainer_arguments)
    trainer.train()
    scores = recipe.finish(trainer)
    trainer.save_model()
    """

    def __init__(self, data: Any, out: str | os.PathLike, **options: Any) -> None:
        self._options = TrainOptions(**options)
        args = training_arguments(user_path(out), self._options)
        self._inputs = read_inputs(data, self._options)
        self._start = make_start(self._inputs, self._options, args.device)
        self.trainer_arguments = trainer_arguments(self._start, args, self._options)

    def finish(self, trainer: HSKTrainer) -> dict[str, Any]:
        """Fit the linear parts and the calibration, and return the validation scores."""
        return finish(trainer, self._start, self._inputs, self._options)


def training_arguments(folder: Path, options: TrainOptions) -> HSKTrainingArguments:
    """Enough to join the other processes. `trainer_arguments` adds what depends on the data."""
    on_cpu = processes.on_cpu(options)
    width = PRESETS[options.preset].config.get("hidden_size", HSKConfig.hidden_size)
    fastest = "bf16" if prefers_bf16(width, torch.device("cpu" if on_cpu else "cuda")) else "no"
    precision = processes.choose_precision(options, fastest)
    return HSKTrainingArguments(
        output_dir=str(folder),
        seed=options.seed,
        target_ratio=options.target_ratio,
        gradient_accumulation_steps=options.gradient_accumulation_steps,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        # Without this, several CPU processes would each train a model of their own.
        use_cpu=on_cpu,
        ddp_timeout=processes.WAIT_SECONDS,
        eval_strategy="steps",
        disable_tqdm=False,
        write_model_card=False,
    )


def trainer_arguments(
    start: Start, args: HSKTrainingArguments, options: TrainOptions
) -> dict[str, Any]:
    examples = start.examples.take(start.training)
    examples = passages(examples) if start.preset.passages else examples
    schedule = plan(
        start.preset,
        rows=len(examples),
        tokens=int(examples.lengths.sum()),
        batches_per_step=args.world_size * options.gradient_accumulation_steps,
        batch_size=options.batch_size,
        epochs=options.epochs,
        max_steps=options.max_steps,
    )
    for name, value in start.preset.arguments.items():
        setattr(args, name, value)
    if not start.model.task.softens:  # Or transformers would warn that it cannot.
        args.label_smoothing_factor = 0.0
    if options.learning_rate is not None:
        has_encoder = start.model.config.backbone == "encoder"
        setattr(
            args, "encoder_learning_rate" if has_encoder else "learning_rate", options.learning_rate
        )
    args.per_device_train_batch_size = args.per_device_eval_batch_size = schedule.batch_size
    args.max_steps = schedule.steps
    args.eval_steps = args.save_steps = options.save_steps or schedule.steps_between_validations
    args.logging_steps = math.ceil(schedule.steps / LOG_ENTRIES)
    return {
        "model": start.model,
        "args": args,
        "train_dataset": examples,
        "eval_dataset": start.examples.take(start.validation) or None,
        "processing_class": start.tokenizer,
    }


def finish(trainer: HSKTrainer, start: Start, inputs: Inputs, options: TrainOptions) -> dict:
    logger.info("cross-validating" if len(inputs.splits) > 1 else "fitting the scores")
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    with_linear = start.preset.lexicon and not options.no_lexicon
    scores = Finishing(model, start, inputs, trainer.args).finish(with_linear)
    if len(inputs.classes) > MAX_CONFUSION_CLASSES:
        scores.pop("confusion", None)
    return scores


def save(
    trainer: HSKTrainer,
    scores: dict,
    inputs: Inputs,
    options: TrainOptions,
    folder: Path,
    name: str,
) -> None:
    trainer.model.save_pretrained(folder)
    trainer.processing_class.save_pretrained(folder)
    results = {"validation": scores, "history": trainer.state.log_history}
    content = json.dumps(results, ensure_ascii=False, indent=1)
    (folder / RESULTS).write_text(content, encoding="utf-8", errors="backslashreplace")
    quoted = inputs.corpus.take(inputs.training[:: math.ceil(len(inputs.training) / 3)]).texts
    settings = {
        "preset": options.preset,
        "granularity": inputs.granularity,
        "distilled": options.teacher is not None,
    }
    examples = quoted if options.card_examples else None
    write_card(
        folder, trainer, model_name=name, scores=scores, settings=settings, examples=examples
    )
