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
from typing import NamedTuple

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
from hsk_hf.options import NO_BASE, Location, PretrainOptions, takes
from hsk_hf.saving.folders import checkpoints, claim, seal, step_of
from hsk_hf.saving.loading import BASE
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.saving.writing import BASE_FILES, save_base
from hsk_hf.training import pretraining_data as vocabulary
from hsk_hf.training import processes
from hsk_hf.training.pretraining_data import Pairs, Stream, count_ngrams

logger = logging.getLogger(__name__)

MAX_NEW_NGRAMS = 30_000
BATCH_WORDS = 30_000  # The default, unless that is over a quarter of the text.
SIF_KNEE = 1e-3
TABLE_RATE, CONTEXT_RATE = 0.015, 3e-3
CONTINUED_RATE = 0.2  # The share of those rates for a base that has learned something already.
TABLE_SHARE = 0.5  # Of the steps. The layers get the rest, in batches of this share:
CONTEXT_BATCH = 0.33
EPOCHS, MIN_STEPS, MAX_STEPS = 3, 20, 5000
TEMPERATURE = 0.14
START_SPREAD, TRAINED_SPREAD = 0.1, 0.3
MASKED_SHARE, MASKED_WEIGHT = 0.1, 0.2
CHECKPOINT_SECONDS, LOG_LINES = 120, 10
STATE = "state.pt"
FIXED_OPTIONS = ("base", "seed", "max_steps", "learning_rate", "rows", "width", "layers")


class Start(NamedTuple):
    base: Base
    shares: Tensor  # The relative frequency of each of the table's n-grams.
    stems: list[Path]  # The streams.
    checkpoint: Path | None


@takes(PretrainOptions)
def pretrain(files: Location | Sequence[Location], out: Location, options: PretrainOptions) -> None:
    """Continue a base on text files with a paragraph per line, or build one; save it in `out`."""
    paths = list(map(existing, [files] if isinstance(files, str | os.PathLike) else files))
    if not paths:
        raise InputError("the list of files is empty")
    device = processes.join(options).device
    precision = processes.choose_precision(options, "bf16" if has_bf16(device) else "no")
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision=precision)
    folder = RunFolder(out, BASE.model_type, BASE_FILES)
    is_first = accelerator.is_main_process
    with (
        torch.random.fork_rng(range(torch.cuda.device_count())),
        folder.claimed(options.resume, options.overwrite) if is_first else nullcontext(),
    ):
        start = _start(paths, folder, options, accelerator.num_processes) if is_first else None
        (start,) = broadcast_object_list([start])
        if start is None:
            return
        _train(start, folder, options, accelerator)
        accelerator.wait_for_everyone()
        if is_first:
            save_base(start.base, folder.staging, None if options.base == NO_BASE else options.base)
            folder.publish()


def _start(
    paths: list[Path], folder: RunFolder, options: PretrainOptions, process_count: int
) -> Start | None:
    """Count the n-grams, make the base and write the streams. Return None if the run is over."""
    if options.resume and folder.is_finished and not options.overwrite:
        logger.info("%s is already finished", folder.path)
        return None
    if options.width % 2:
        raise InputError("--width must be even")
    base = BASE.load(None if options.base == NO_BASE else options.base)
    tokenizer = DEFAULT_TOKENIZER
    version = folder.unfinished_format if options.resume else FORMAT_VERSION
    if version < FORMAT_VERSION:
        packaged, tokenizer = folder.pretraining_start(BASE.load())
        base = base if options.base else packaged
    logger.info("counting character n-grams")
    counted = [count_ngrams(read_lines(path, options.encoding), tokenizer) for path in paths]
    for path, (ngrams, _) in zip(paths, counted, strict=True):
        if not len(ngrams):
            raise InputError(f"{path} has no line of two words or more")
    keys, shares = vocabulary.ngram_frequencies(counted)
    if not len(keys):
        raise InputError("the text is too short to learn from")
    fixed = {name: str(getattr(options, name)) for name in FIXED_OPTIONS}
    fixed["data"] = hashlib.sha256(keys.numpy().tobytes() + shares.numpy().tobytes()).hexdigest()
    fixed |= {"processes": str(process_count), "spelling": tokenizer.spelling}
    fixed |= {"batch_words": str(options.batch_words or BATCH_WORDS), "format": str(version)}
    checkpoint = folder.begin(fixed, options.resume)
    if options.base == NO_BASE:
        known, _ = vocabulary.commonest(keys, shares, options.rows)
        embeddings = {OWN_VIEW: torch.zeros(len(known), options.width)}
        torch.manual_seed(options.seed)
        base = vocabulary.new_base(known, embeddings, options.width, options.layers)
    elif vocabulary.trainable_embeddings(base).any():
        vocabulary.add_ngrams(base, keys, shares, MAX_NEW_NGRAMS)
    stems = [folder.scratch / str(number) for number in range(len(paths))]
    folder.scratch.mkdir(parents=True)
    for path, stem in zip(paths, stems, strict=True):
        Stream.write(read_lines(path, options.encoding), base.table.keys, stem, tokenizer)
    return Start(base, vocabulary.shares_of(base.table.keys, keys, shares), stems, checkpoint)


def _train(
    start: Start, folder: RunFolder, options: PretrainOptions, accelerator: Accelerator
) -> None:
    """Train the table of n-gram embeddings, and then the contextual layers above it."""
    base, streams = start.base, [Stream(stem) for stem in start.stems]
    total = sum(len(stream.words) for stream in streams)
    batch = options.batch_words or min(BATCH_WORDS, total // 4 + 1)
    fitting = EPOCHS * total // (batch * accelerator.num_processes) / TABLE_SHARE
    steps = options.max_steps or round(min(max(fitting, MIN_STEPS), MAX_STEPS))
    middle = max(round(steps * TABLE_SHARE), 1)
    vectors = vocabulary.trainable_embeddings(base)
    is_new = not vectors.any()
    rate = options.learning_rate or TABLE_RATE * (1 if is_new else CONTINUED_RATE)
    run = Run(streams, folder.path, options.seed, options.save_steps, accelerator)
    resumed = step_of(start.checkpoint) if start.checkpoint else 0
    if resumed <= middle:
        torch.manual_seed(options.seed)
        table = TableStage(vectors, vocabulary.damping(start.shares, SIF_KNEE))
        run.train(table, range(middle), batch, rate, start.checkpoint)
        learned = vocabulary.unit_scale(table.vectors, start.shares) if is_new else table.vectors
        base.table.view(OWN_VIEW).store(learned)
    torch.manual_seed(options.seed)
    words, rate = round(batch * CONTEXT_BATCH) + 2, rate / TABLE_RATE * CONTEXT_RATE
    checkpoint = start.checkpoint if resumed > middle else None
    run.train(ContextStage(base), range(middle, steps), words, rate, checkpoint)


def contrastive_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return the symmetric InfoNCE loss, with the batch's other rows as negatives."""
    scores = functional.normalize(first) / TEMPERATURE @ functional.normalize(second).T
    partners = torch.arange(len(scores), device=scores.device)
    forward, backward = (functional.cross_entropy(x, partners) for x in (scores, scores.T))
    return (forward + backward) / 2


class TableStage(nn.Module):
    """Trains the n-gram embeddings, so that neighbouring passages get similar sums.

    `weights` damp the frequent n-grams, which would otherwise drown the rest. An empty table
    starts at random. A trained one moves in steps that suit the size of its values.
    """

    name = "table"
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
        return contrastive_loss(sums[0::2], sums[1::2])


class ContextStage(nn.Module):
    """Trains the contextual layers with the same loss, and to predict masked eojeols."""

    name = "layers"

    def __init__(self, base: Base) -> None:
        super().__init__()
        self.base = base
        self.guess = nn.Linear(base.shape["width"], base.widths[0])

    def forward(self, pairs: Pairs) -> Tensor:
        passages, words = Groups.of_sizes(pairs.passage_sizes), len(pairs.word_sizes)
        owners = torch.repeat_interleave(pairs.word_sizes)
        names = self.base.topic_views
        embeddings = self.base.table.sum_rows(pairs.rows, owners, words, names=names)
        masked = torch.rand(words, device=pairs.rows.device) < MASKED_SHARE
        masked[0] = True  # So that a tiny batch has one too.
        shown = [embedding * ~masked[:, None] for embedding in embeddings]
        states = self.base.context(shown, passages)
        sums = passages.sum(self.base.in_context(shown, states))
        masked_loss = contrastive_loss(self.guess(states[masked]), embeddings[0][masked])
        return contrastive_loss(sums[0::2], sums[1::2]) + MASKED_WEIGHT * masked_loss


@dataclass
class Run:
    """Draws the batches, logs the loss and saves the checkpoints, for either stage."""

    streams: list[Stream]
    folder: Path
    seed: int
    save_steps: int | None
    accelerator: Accelerator

    def train(
        self, module: nn.Module, steps: range, words: int, rate: float, resume: Path | None
    ) -> None:
        """Train a stage for `steps`, counted over both, on batches of `words` in each process."""
        accelerator = self.accelerator
        module.to(accelerator.device)
        optimizer = torch.optim.Adam(module.parameters(), rate, fused=True)
        resumed = torch.load(resume / STATE, accelerator.device) if resume else None
        losses, saved, draw = [], time.monotonic(), functools.partial(self._draw, words)
        for done, loss in optimize(
            module, optimizer, draw, steps, resumed=resumed, accelerator=accelerator
        ):
            losses.append(loss)
            if not accelerator.is_main_process:
                continue
            if (steps.stop - done) % math.ceil(len(steps) / LOG_LINES) == 0:
                logger.info("step %d, %s: loss %.3f", done, module.name, np.mean(losses))
                losses = []
            is_late = time.monotonic() - saved > CHECKPOINT_SECONDS
            if done % self.save_steps == 0 if self.save_steps else is_late:
                self._save(done, module, optimizer)
                saved = time.monotonic()
        accelerator.free_memory()
        module.cpu()

    def _draw(self, words: int, step: int) -> Pairs:
        """Return the step's batch, which a resumed run draws again.

        It comes from one file, since pairs from several could be matched by their style alone.
        """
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
