"""From a labelled file to a saved model: what `hsk train` does."""

import json
import logging
import math
import os
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.evaluation import score_examples
from hsk_hf.nn.lexicon import Lexicon
from hsk_hf.options import TrainOptions
from hsk_hf.precision import prefers_bf16
from hsk_hf.reports.card import write_card
from hsk_hf.tokens.batches import Example
from hsk_hf.training import objectives
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.hub import create_repository, upload
from hsk_hf.training.recipe import head
from hsk_hf.training.folder import RunFolder
from hsk_hf.training.recipe.inputs import Inputs, read_inputs
from hsk_hf.training.recipe.lexicon import fit_lexicon
from hsk_hf.training.recipe.passages import passages
from hsk_hf.training.recipe.preparation import Prepared, count_tokens, prepare
from hsk_hf.training.recipe.presets import PRESETS, plan
from hsk_hf.training.trainer import HSKTrainer

logger = logging.getLogger(__name__)

# The other processes wait for the first while it analyses the corpus.
WAIT_SECONDS = 24 * 3600
LOG_LINES = 40
# A run can be resumed only if these are as they were.
FIXED_OPTIONS = (
    *("preset", "analyzer", "granularity", "target_ratio", "teacher", "from_model", "seed"),
    *("max_steps", "epochs", "batch_size", "learning_rate", "gradient_accumulation_steps"),
    "save_steps",
)


def train(data: Any, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Train a model on `data`, save it in `out`, and return its scores on the validation rows.

    `data` is a file, a folder, a Hub id or a `datasets.Dataset`. The options are those of
    `hsk train`, with underscores, and `from_model` for `--from`. Under `accelerate launch`,
    the first process alone reads, analyses and saves, and the others return an empty dict.
    """
    settings = TrainOptions(**options)
    folder = RunFolder(out)
    args = training_arguments(folder, settings)
    is_first = args.process_index == 0
    with folder.claimed(settings.resume, settings.overwrite) if is_first else nullcontext():
        return _run(data, folder, settings, args)


def _run(
    data: Any, folder: RunFolder, settings: TrainOptions, args: HSKTrainingArguments
) -> dict[str, Any]:
    inputs = results = None
    shared: list[Any] = [None, None]
    if args.process_index == 0:
        name = settings.hub_model_id or folder.path.resolve().name
        repository = create_repository(name, settings.hub_private) if settings.push_to_hub else None
        if settings.resume and folder.is_finished and not settings.overwrite:
            logger.info("%s is already finished", folder.path)
        else:
            inputs = read_inputs(data, settings)
            fixed = {name: str(getattr(settings, name)) for name in FIXED_OPTIONS}
            fixed |= {"data": inputs.digest(), "processes": str(args.world_size)}
            checkpoint = folder.begin(fixed, settings.resume)
            shared = [prepare(inputs, settings, args.device), checkpoint]
    prepared, checkpoint = broadcast_object_list(shared)
    if prepared is not None:
        trainer = build_trainer(prepared, args, settings)
        trainer.train(checkpoint)
        if inputs is not None:
            _finish(trainer, prepared, inputs, settings, folder)
    if args.process_index == 0:
        if repository is not None:
            upload(folder.path, folder.files, repository)
            logger.info("uploaded to %s", repository)
        results = json.loads((folder.path / "results.json").read_text(encoding="utf-8"))
    args.distributed_state.wait_for_everyone()
    return results["validation"] if results else {}


def build_trainer(
    prepared: Prepared, args: HSKTrainingArguments, settings: TrainOptions
) -> HSKTrainer:
    preset = PRESETS[settings.preset]
    examples = passages(prepared.training) if preset.passages else prepared.training
    schedule = plan(
        preset,
        rows=len(examples),
        tokens=count_tokens(examples),
        batches_per_step=args.world_size * settings.gradient_accumulation_steps,
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        max_steps=settings.max_steps,
    )
    args.per_device_train_batch_size = args.per_device_eval_batch_size = schedule.batch_size
    args.max_steps = schedule.steps
    args.eval_steps = args.save_steps = settings.save_steps or schedule.steps_between_validations
    args.logging_steps = math.ceil(schedule.steps / LOG_LINES)
    return HSKTrainer(
        model=prepared.model,
        args=args,
        train_dataset=examples,
        eval_dataset=prepared.validation or None,
        processing_class=prepared.tokenizer,
    )


def training_arguments(folder: RunFolder, settings: TrainOptions) -> HSKTrainingArguments:
    chosen: dict[str, Any] = dict(PRESETS[settings.preset].arguments)
    if settings.learning_rate is not None:
        chosen["learning_rate"] = settings.learning_rate
    on_cpu = settings.cpu or not torch.cuda.is_available()
    width = PRESETS[settings.preset].config.get("hidden_size", HSKConfig.hidden_size)
    fastest = "bf16" if prefers_bf16(width, torch.device("cpu" if on_cpu else "cuda")) else "no"
    precision = settings.mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION", fastest)
    return HSKTrainingArguments(
        output_dir=str(folder.path),
        seed=settings.seed,
        target_ratio=settings.target_ratio,
        gradient_accumulation_steps=settings.gradient_accumulation_steps,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        # Without this, several CPU processes would each train a model of their own.
        use_cpu=on_cpu,
        ddp_timeout=WAIT_SECONDS,
        eval_strategy="steps",
        disable_tqdm=False,
        write_model_card=False,
        **chosen,
    )


def _finish(
    trainer: HSKTrainer,
    prepared: Prepared,
    inputs: Inputs,
    settings: TrainOptions,
    folder: RunFolder,
) -> None:
    logger.info("fitting the scores")
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    has_lexicon = PRESETS[settings.preset].lexicon
    lexicon = _lexicon(prepared.training, prepared.lexicon, trainer.args) if has_lexicon else None
    scales = head.calibrate(model, prepared.validation, lexicon)
    scores = {}
    if prepared.validation:
        rows = inputs.corpus.take(inputs.validation)
        scores = score_examples(model, iter(prepared.validation), rows)
    if has_lexicon and inputs.held_out:  # The slice has done its work, and is worth learning.
        examples = prepared.training + prepared.validation
        head.set_head(model, _lexicon(examples, prepared.lexicon, trainer.args), scales)
    model.save_pretrained(folder.staging)
    prepared.tokenizer.save_pretrained(folder.staging)
    results = {"validation": scores, "history": trainer.state.log_history}
    content = json.dumps(results, ensure_ascii=False, indent=1)
    (folder.staging / "results.json").write_text(content, encoding="utf-8")
    quoted = inputs.corpus.take(inputs.training[:: math.ceil(len(inputs.training) / 3)]).texts
    write_card(
        folder.staging,
        trainer,
        model_name=(settings.hub_model_id or folder.path.resolve().name).rpartition("/")[2],
        scores=scores,
        settings={
            "preset": settings.preset,
            "granularity": inputs.granularity,
            "distilled": settings.teacher is not None,
        },
        examples=quoted if settings.card_examples else None,
    )
    folder.publish()


def _lexicon(
    examples: list[Example], base: Lexicon, args: HSKTrainingArguments
) -> tuple[Lexicon, torch.Tensor]:
    """A teacher speaks only for rows without a label.

    Were the lexicon taught as the network is, the two would make the same mistakes.
    """
    classes = base.weight.shape[1]
    labels = torch.tensor([example["labels"] for example in examples])
    wanted = objectives.targets(labels, classes, None, 0, args.teacher_temperature)
    if taught := [row for row, example in enumerate(examples) if "teacher_logits" in example]:
        logits = torch.from_numpy(np.stack([examples[row]["teacher_logits"] for row in taught]))
        wanted[taught] = objectives.targets(
            labels[taught], classes, logits, weight=0, temperature=args.teacher_temperature
        )
    rows = wanted.any(1).nonzero()[:, 0].tolist()
    return fit_lexicon([examples[row] for row in rows], wanted[rows].numpy(), base)
