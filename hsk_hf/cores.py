"""Share the processor among chunks of texts, and keep the cycle collector from wasting it."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from hsk_hf.text.document import in_threads

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

# A wider model spends its time in large products, which keep every thread busy.
MAX_SHARING_WIDTH = 256
# More would wait for each other's Python.
MAX_WORKERS = 4


def side_by_side(
    work: Callable[[Chunk], Result],
    chunks: Iterator[Chunk],
    width: int,
    beside_analyzer: bool = False,
) -> Iterator[Result]:
    """Like `map`, where `work` runs a model of this width."""
    workers, threads = plan_cores(width, beside_analyzer)

    def limited(chunk: Chunk) -> Result:
        with using_threads(threads):
            return work(chunk)

    return in_threads(limited, chunks, workers) if workers > 1 else map(limited, chunks)


def plan_cores(width: int, beside_analyzer: bool) -> tuple[int, int]:
    """Return how many chunks to work on at once, and torch's threads for each.

    A narrow model's steps are too small to be shared, so it takes whole chunks side by side.
    """
    threads = torch.get_num_threads()
    if width > MAX_SHARING_WIDTH:
        return 1, threads
    threads = max(threads // 2, 1) if beside_analyzer else threads
    workers = min(threads, MAX_WORKERS)
    return workers, threads // workers


def using_threads(count: int) -> AbstractContextManager[object]:
    """Unlike `torch.set_num_threads`, OpenMP's own limit holds for the calling thread alone."""
    torch.get_num_threads()  # A thread's first call would set its limit anew.
    return _openmp().limit(limits=count)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


# Analyses make millions of small objects, and hardly a cycle.
YOUNG_OBJECTS = 200_000


@contextmanager
def raised_gc_threshold() -> Iterator[None]:
    """Collect less often. Of calls that overlap, the first sets the threshold and restores it."""
    usual = gc.get_threshold()[0]
    if not 0 < usual < YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(usual)


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Hide the objects that exist now from collections, such as each `Trainer.train` forces."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
