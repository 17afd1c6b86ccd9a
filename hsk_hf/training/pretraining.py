"""From plain text to a base: what `hsk pretrain` does."""

import functools
import hashlib
import logging
import math
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import DEFAULT_TOKENIZER, FORMAT_VERSION
from hsk_hf.errors import InputError
from hsk_hf.io.files import existing, read_lines, write_json
from hsk_hf.model.base import OWN_VIEW, Base
from hsk_hf.model.batches import has_bf16
from hsk_hf.model.optimization import optimize, state_of
from hsk_hf.model.packing import Groups, sum_bags
from hsk_hf.options import NO_BASE, PretrainOptions
from hsk_hf.saving.folders import checkpoints, claim, seal, step_of
from hsk_hf.saving.loading import BASE
from hsk_hf.saving.locations import CONFIG, WEIGHTS
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.training import pretraining_data as vocabulary
from hsk_hf.training import processes
from hsk_hf.training.pretraining_data import Pairs, Stream, count_runs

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
    base, tokenizer = (
        BASE.load(None if options.base == NO_BASE else options.base),
        DEFAULT_TOKENIZER,
    )
    version = folder.unfinished_format if options.resume else FORMAT_VERSION
    if version < FORMAT_VERSION:
        packaged, tokenizer = folder.pretraining_start(BASE.load())
        base = base if options.base else packaged
    logger.info("counting runs of letters")
    counted = [count_runs(read_lines(path, options.encoding), tokenizer) for path in paths]
    for path, (found, _) in zip(paths, counted, strict=True):
        if not len(found):
            raise InputError(f"{path} has no line of two words or more")
    keys, shares = vocabulary.run_shares(counted)
    if not len(keys):
        raise InputError("the text is too short to learn from")
    fixed = {name: str(getattr(options, name)) for name in (*FIXED_OPTIONS, "layers")}
    fixed["data"] = hashlib.sha256(keys.numpy().tobytes() + shares.numpy().tobytes()).hexdigest()
    fixed |= {"processes": str(process_count), "spelling": tokenizer.spelling}
    fixed["format"] = str(version)
    checkpoint = folder.begin(fixed, options.resume)
    if options.base == NO_BASE:
        known, _ = vocabulary.commonest(keys, shares, options.rows)
        views = {OWN_VIEW: torch.zeros(len(known), options.width)}
        base = vocabulary.new_base(known, views, options.width, options.layers)
    elif vocabulary.own_vectors(base).any():
        vocabulary.add_runs(base, keys, shares, MAX_NEW_RUNS)
    stems = [folder.scratch / str(number) for number in range(len(paths))]
    folder.scratch.mkdir(parents=True)
    for path, stem in zip(paths, stems, strict=True):
        Stream.write(read_lines(path, options.encoding), base.table.keys, stem, tokenizer)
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


TEMPERATURE = 0.14
START_SPREAD, TRAINED_SPREAD = 0.1, 0.3
HIDDEN_SHARE = 0.1
HIDDEN_WEIGHT = 0.2


def matching_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each row of either side must pick its partner out of all rows of the other (InfoNCE)."""
    scores = functional.normalize(first) / TEMPERATURE @ functional.normalize(second).T
    partners = torch.arange(len(scores), device=scores.device)
    return (
        functional.cross_entropy(scores, partners) + functional.cross_entropy(scores.T, partners)
    ) / 2


class TableStage(nn.Module):
    """Two neighbouring passages share their subject and tone, so their sums should be alike.

    `weights` damp the common runs, whose vectors would otherwise drown the rest. An empty table
    starts at random. A trained one moves in steps that suit the size of its values.
    """

    weights: Tensor

    def __init__(self, vectors: Tensor, weights: Tensor) -> None:
        super().__init__()
        if vectors.any():
            weights = weights * vectors.std() / TRAINED_SPREAD
            is_new = ~vectors.any(1, keepdim=True)  # Among rows of zeros there is no gradient.
            noise = START_SPREAD / 10 * torch.randn_like(vectors)
            self.unweighted = nn.Parameter(torch.where(is_new, noise, vectors / weights[:, None]))
        else:
            self.unweighted = nn.Parameter(START_SPREAD * torch.randn_like(vectors))
        self.register_buffer("weights", weights)

    @property
    def vectors(self) -> Tensor:
        return self.unweighted.detach() * self.weights[:, None]

    def forward(self, pairs: Pairs) -> Tensor:
        passages = torch.repeat_interleave(pairs.passage_sizes).repeat_interleave(pairs.word_sizes)
        weights = self.weights[pairs.rows]
        sums = sum_bags(self.unweighted, pairs.rows, passages, len(pairs.passage_sizes), weights)
        return matching_loss(sums[0::2], sums[1::2])


class ContextStage(nn.Module):
    """The layers correct each eojeol's vector for the same end, and guess hidden eojeols."""

    def __init__(self, base: Base) -> None:
        super().__init__()
        self.base = base
        self.guess = nn.Linear(base.shape["width"], base.widths[0])

    def forward(self, pairs: Pairs) -> Tensor:
        passages, words = Groups.of_sizes(pairs.passage_sizes), len(pairs.word_sizes)
        owners = torch.repeat_interleave(pairs.word_sizes)
        views = self.base.table.sum_rows(pairs.rows, owners, words, names=self.base.topic_views)
        hidden = torch.rand(words, device=pairs.rows.device) < HIDDEN_SHARE
        hidden[0] = True  # So that a tiny batch has one too.
        shown = [view * ~hidden[:, None] for view in views]
        states = self.base.context(shown, passages)
        sums = passages.sum(self.base.in_context(shown, states))
        guessing = matching_loss(self.guess(states[hidden]), views[0][hidden])
        return matching_loss(sums[0::2], sums[1::2]) + HIDDEN_WEIGHT * guessing


CHECKPOINT_SECONDS = 120
LOG_LINES = 10
STATE = "state.pt"


@dataclass(frozen=True)
class Stage:
    name: str
    steps: range  # Counted over both stages.
    words: int  # In one process's batch.
    rate: float


@dataclass
class Run:
    streams: list[Stream]
    folder: Path
    seed: int
    save_steps: int | None
    accelerator: Accelerator

    def train(self, module: nn.Module, stage: Stage, checkpoint: Path | None) -> None:
        """A batch follows from the seed and the step, so a resumed run draws the same ones."""
        accelerator = self.accelerator
        module.to(accelerator.device)
        optimizer = torch.optim.Adam(module.parameters(), stage.rate, fused=True)
        resumed = torch.load(checkpoint / STATE, accelerator.device) if checkpoint else None
        losses, saved, draw = [], time.monotonic(), functools.partial(self._draw, stage.words)
        for done, loss in optimize(
            module, optimizer, draw, stage.steps, resumed=resumed, accelerator=accelerator
        ):
            losses.append(loss)
            if not accelerator.is_main_process:
                continue
            if (stage.steps.stop - done) % math.ceil(len(stage.steps) / LOG_LINES) == 0:
                logger.info("step %d, %s: loss %.3f", done, stage.name, np.mean(losses))
                losses = []
            is_late = time.monotonic() - saved > CHECKPOINT_SECONDS
            if done % self.save_steps == 0 if self.save_steps else is_late:
                self._save(done, module, optimizer)
                saved = time.monotonic()
        accelerator.free_memory()
        module.cpu()

    def _draw(self, words: int, step: int) -> Pairs:
        """Draw from one file, since pairs from several could be matched by their style alone."""
        random = np.random.default_rng([self.seed, step, self.accelerator.process_index])
        torch.manual_seed(random.integers(2**32))
        chances = np.sqrt([len(stream.words) for stream in self.streams])
        stream = self.streams[random.choice(len(chances), p=chances / chances.sum())]
        return Pairs(*(part.to(self.accelerator.device) for part in stream.draw(words, random)))

    def _save(self, step: int, module: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        checkpoint = self.folder / f"checkpoint-{step}"
        claim(checkpoint)
        torch.save(state_of(module, optimizer, step), checkpoint / STATE)
        write_json(checkpoint / "trainer_state.json", {"global_step": step})
        seal(checkpoint)
        for older in set(checkpoints(self.folder)) - {checkpoint}:
            shutil.rmtree(older)
