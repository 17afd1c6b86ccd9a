"""Where a run computes, and in which precision, alone or under `accelerate launch`."""

import contextlib
import datetime
import os
import random
from collections.abc import Iterator

import numpy as np
import torch
from accelerate.state import AcceleratorState, PartialState

from hsk_hf.options import RunOptions

# The other processes wait for the first while it analyses the corpus.
WAIT_SECONDS = 24 * 3600


def join(options: RunOptions) -> PartialState:
    """Join the other processes, on CPUs or GPUs, with the long timeout."""
    if cpu := options.cpu or not torch.cuda.is_available():
        join_cpu_processes(WAIT_SECONDS)
    # As `TrainingArguments` does, or an earlier run in this process would fix the precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    return PartialState(cpu, timeout=datetime.timedelta(seconds=WAIT_SECONDS))


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Put back the global generators, which the trainer seeds, and a caller may be drawing from."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def choose_precision(options: RunOptions, fastest: str) -> str:
    """The option wins over the launcher's config, which transformers reads from the environment."""
    chosen = options.mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION", fastest)
    if "ACCELERATE_MIXED_PRECISION" in os.environ:
        os.environ["ACCELERATE_MIXED_PRECISION"] = chosen
    return chosen


def join_cpu_processes(seconds: float) -> None:
    """Accelerate would join them with its own timeout of 30 minutes, whatever was asked for."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo", timeout=datetime.timedelta(seconds=seconds))
