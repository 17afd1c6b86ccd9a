"""Step 4: train the network with `HSKTrainer`, on all rows and once more for each fold."""

import copy
import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import PrinterCallback
from transformers.trainer_utils import IntervalStrategy

from hsk_hf.inference.garbage import frozen_gc
from hsk_hf.inference.running import outputs_of
from hsk_hf.nn.precision import prefers_bf16
from hsk_hf.text.display import progress
from hsk_hf.training import processes
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.classifier.passages import passages
from hsk_hf.training.classifier.preparing import Prepared
from hsk_hf.training.classifier.presets import plan
from hsk_hf.training.classifier.splitting import Splits
from hsk_hf.training.examples import Examples
from hsk_hf.training.options import TrainOptions
from hsk_hf.training.trainer import HSKTrainer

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
        model.keeper = None  # Evidence does not enter the logits, and sampling it takes time.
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
