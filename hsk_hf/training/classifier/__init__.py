"""From a labelled file to a saved model: what `hsk train` does."""

import json
import logging
import os
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list

from hsk_hf.saving.ownership import RESULTS, Record
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.checkpoints import last_whole_checkpoint
from hsk_hf.training.classifier import steps
from hsk_hf.training.classifier.inputs import Inputs, read_inputs
from hsk_hf.training.classifier.start import make_start
from hsk_hf.training.classifier.steps import Recipe
from hsk_hf.training.hub import create_repository, upload
from hsk_hf.training.options import TrainOptions
from hsk_hf.training.trainer import HSKTrainer

__all__ = ["Recipe", "train"]

logger = logging.getLogger(__name__)

# A run can be resumed only if these are as they were.
FIXED_OPTIONS = (
    *("preset", "analyzer", "granularity", "target_ratio", "teacher", "from_model", "seed"),
    *("max_steps", "epochs", "batch_size", "learning_rate", "gradient_accumulation_steps"),
    "save_steps",
)
FIXED_SINCE_FORMAT_2 = ("base", "task")


def train(data: Any, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Train a model on `data`, save it in `out`, and return its validation scores.

    `data` is a file, a folder, a Hub id, a DataFrame or a `datasets.Dataset`. The options are those
    of `hsk train`, with underscores, and `from_model` for `--from`. Under `accelerate launch`,
    the first process alone reads, analyses and saves, and the others return an empty dict.
    """
    settings, folder = TrainOptions(**options), RunFolder(out)
    args = steps.training_arguments(folder.path, settings)
    is_first = args.process_index == 0
    with folder.claimed(settings.resume, settings.overwrite) if is_first else nullcontext():
        scores = _lead(data, folder, settings, args) if is_first else _follow(settings, args)
        args.distributed_state.wait_for_everyone()
    return scores


def _lead(
    data: Any, folder: RunFolder, options: TrainOptions, args: HSKTrainingArguments
) -> dict[str, Any]:
    name = options.hub_model_id or folder.path.resolve().name
    repository = create_repository(name, options.hub_private) if options.push_to_hub else None
    if options.resume and folder.is_finished and not options.overwrite:
        logger.info("%s is already finished", folder.path)
        broadcast_object_list([None, None])
    else:
        inputs, checkpoint = _begin(data, folder, options, args.world_size)
        start = make_start(inputs, options, args.device, folder.scratch)
        broadcast_object_list([start, checkpoint])
        trainer = HSKTrainer(**steps.trainer_arguments(start, args, options))
        trainer.train(checkpoint)
        scores = steps.finish(trainer, start, inputs, options)
        steps.save(trainer, scores, inputs, options, folder.staging, name.rpartition("/")[2])
        start.examples.close()
        shutil.rmtree(folder.scratch)
        folder.publish()
    if repository is not None:
        upload(folder.path, folder.files, repository)
        logger.info("uploaded to %s", repository)
    results = folder.path / RESULTS
    return json.loads(results.read_bytes())["validation"] if results.exists() else {}


def _follow(options: TrainOptions, args: HSKTrainingArguments) -> dict[str, Any]:
    start, checkpoint = broadcast_object_list([None, None])
    if start is not None:
        HSKTrainer(**steps.trainer_arguments(start, args, options)).train(checkpoint)
        start.examples.close()
    return {}


def _begin(
    data: Any, folder: RunFolder, options: TrainOptions, processes: int
) -> tuple[Inputs, Path | None]:
    before = Record.read(folder.path).unfinished if options.resume else None
    is_format_1 = bool(before and "base" not in before and last_whole_checkpoint(folder.path))
    inputs = read_inputs(data, options, is_format_1)
    names = FIXED_OPTIONS if is_format_1 else FIXED_OPTIONS + FIXED_SINCE_FORMAT_2
    fixed = {name: str(getattr(options, name)) for name in names}
    fixed |= {"data": inputs.digest(), "processes": str(processes)}
    return inputs, folder.begin(fixed, options.resume)
