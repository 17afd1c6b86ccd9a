"""Share the processor among chunks of texts, and with an analyser that works beside the model."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from hsk_hf.standalone.chunks import in_threads

# A wider model spends its time in large products, which keep every thread busy.
MAX_SHARING_WIDTH = 256
# More would wait for each other's Python.
MAX_WORKERS = 4


def side_by_side(
    work: Callable[[Any], Any], chunks: Iterator[Any], width: int, beside_analyzer: bool = False
) -> Iterator[Any]:
    """Like `map`, where `work` runs a model of this width."""
    workers, threads = plan_cores(width, beside_analyzer)

    def limited(chunk: Any) -> Any:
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


def using_threads(count: int) -> AbstractContextManager[Any]:
    """Unlike `torch.set_num_threads`, OpenMP's own limit holds for the calling thread alone."""
    torch.get_num_threads()  # A thread's first call would set its limit anew.
    return _openmp().limit(limits=count)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
