"""Run one stage of pretraining, on any number of processes, with checkpoints."""

import functools
import logging
import math
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import nn

from hsk_hf.saving.checkpoints import checkpoints, claim, seal
from hsk_hf.saving.writing import write_json
from hsk_hf.training.base.stream import Pairs, Stream
from hsk_hf.training.loop import optimize, state_of

logger = logging.getLogger(__name__)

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
