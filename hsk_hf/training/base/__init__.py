"""From plain text to a base: what `hsk pretrain` does."""

import hashlib
import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor

from hsk_hf.data.files import existing, read_lines
from hsk_hf.errors import InputError
from hsk_hf.nn.base import OWN_VIEW, Base
from hsk_hf.nn.precision import has_bf16
from hsk_hf.saving.checkpoints import step_of
from hsk_hf.saving.loading import BASE
from hsk_hf.saving.locations import CONFIG, WEIGHTS
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.training import processes
from hsk_hf.training.base import vocabulary
from hsk_hf.training.base.objectives import ContextStage, TableStage
from hsk_hf.training.base.stages import Run, Stage
from hsk_hf.training.base.stream import Stream, count_runs
from hsk_hf.training.options import NO_BASE, PretrainOptions

logger = logging.getLogger(__name__)

MAX_NEW_RUNS = 30_000
OWN_KNEE = 1e-3
TABLE_RATE, CONTEXT_RATE = 0.015, 3e-3
CONTINUED_RATE = 0.2  # The share of those rates for a base that has learned something already.
TABLE_SHARE = 0.5  # Of the steps. The layers get the rest, in batches of this share:
CONTEXT_BATCH = 0.33
EPOCHS, MIN_STEPS, MAX_STEPS = 3, 20, 5000
FIXED_OPTIONS = ("base", "seed", "max_steps", "learning_rate", "batch_words", "rows", "width")


class Start(NamedTuple):
    base: Base
    shares: Tensor  # Of each of the table's runs in the text.
    stems: list[Path]  # The streams.
    checkpoint: Path | None


def pretrain(
    files: str | os.PathLike | Sequence[str | os.PathLike], out: str | os.PathLike, **options: Any
) -> None:
    """Continue a base on text files with a paragraph per line, or build one, and save it in `out`.

    The options are those of `hsk pretrain`, with underscores.
    """
    settings = PretrainOptions(**options)
    paths = [
        existing(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
    ]
    device = processes.join(settings).device
    precision = processes.choose_precision(settings, "bf16" if has_bf16(device) else "no")
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    folder = RunFolder(out, BASE.model_type, (CONFIG, WEIGHTS))
    is_first = accelerator.is_main_process
    with folder.claimed(settings.resume, settings.overwrite) if is_first else nullcontext():
        start = _start(paths, folder, settings, accelerator.num_processes) if is_first else None
        (start,) = broadcast_object_list([start])
        if start is None:
            return
        _train(start, folder, settings, accelerator)
        accelerator.wait_for_everyone()
        if is_first:
            BASE.save(start.base, folder.staging)
            folder.publish()


def _start(
    paths: list[Path], folder: RunFolder, options: PretrainOptions, process_count: int
) -> Start | None:
    if options.resume and folder.is_finished and not options.overwrite:
        logger.info("%s is already finished", folder.path)
        return None
    if options.width % 2:
        raise InputError("--width must be even")
    torch.manual_seed(options.seed)
    defaults = folder.defaults(options.resume)
    base = None if options.base else defaults.base
    if base is None and options.base != NO_BASE:
        base = BASE.load(options.base)
    spelling = defaults.tokenizer.spelling
    logger.info("counting runs of letters")
    counted = [count_runs(read_lines(path, options.encoding), spelling) for path in paths]
    for path, (found, _) in zip(paths, counted, strict=True):
        if not len(found):
            raise InputError(f"{path} has no line of two words or more")
    keys, shares = vocabulary.run_shares(counted)
    if not len(keys):
        raise InputError("the text is too short to learn from")
    fixed = {name: str(getattr(options, name)) for name in (*FIXED_OPTIONS, "layers")}
    fixed["data"] = hashlib.sha256(keys.numpy().tobytes() + shares.numpy().tobytes()).hexdigest()
    fixed |= {"processes": str(process_count), "spelling": spelling}
    fixed["format"] = str(defaults.format_version)
    checkpoint = folder.begin(fixed, options.resume)
    if base is None:
        known, _ = vocabulary.commonest(keys, shares, options.rows)
        views = {OWN_VIEW: torch.zeros(len(known), options.width)}
        base = vocabulary.new_base(known, views, options.width, options.layers)
    elif vocabulary.own_vectors(base).any():
        vocabulary.add_runs(base, keys, shares, MAX_NEW_RUNS)
    stems = [folder.scratch / str(number) for number in range(len(paths))]
    folder.scratch.mkdir(parents=True)
    for path, stem in zip(paths, stems, strict=True):
        Stream.write(read_lines(path, options.encoding), base.table.keys, stem, spelling)
    return Start(base, vocabulary.shares_of(base.table.keys, keys, shares), stems, checkpoint)


def _train(
    start: Start, folder: RunFolder, options: PretrainOptions, accelerator: Accelerator
) -> None:
    base, streams = start.base, [Stream(stem) for stem in start.stems]
    total = sum(len(stream.words) for stream in streams)
    batch = min(options.batch_words, total // 4 + 1)
    fitting = EPOCHS * total // (batch * accelerator.num_processes) / TABLE_SHARE
    steps = options.max_steps or round(min(max(fitting, MIN_STEPS), MAX_STEPS))
    middle = max(round(steps * TABLE_SHARE), 1)
    vectors, weights = vocabulary.own_vectors(base), vocabulary.damping(start.shares, OWN_KNEE)
    is_new = not vectors.any()
    rate = options.learning_rate or TABLE_RATE * (1 if is_new else CONTINUED_RATE)
    run = Run(streams, folder.path, options.seed, options.save_steps, accelerator)
    resumed = step_of(start.checkpoint) if start.checkpoint else 0
    if resumed <= middle:
        torch.manual_seed(options.seed)
        table = TableStage(vectors, weights)
        run.train(table, Stage("table", range(middle), batch, rate), start.checkpoint)
        learned = vocabulary.unit_scale(table.vectors, start.shares) if is_new else table.vectors
        base.table.view(OWN_VIEW).store(learned)
    torch.manual_seed(options.seed)
    words = round(batch * CONTEXT_BATCH) + 2
    stage = Stage("layers", range(middle, steps), words, rate / TABLE_RATE * CONTEXT_RATE)
    run.train(ContextStage(base), stage, start.checkpoint if resumed > middle else None)
