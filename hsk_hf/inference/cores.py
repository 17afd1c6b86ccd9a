"""Share the processor between the model and the analyser that works beside it."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

# A wider model costs more than the analyser does, and keeps every thread.
MAX_SHARING_WIDTH = 256


def sharing_cores(width: int) -> AbstractContextManager[Any]:
    """Give a narrow model half of torch's threads, which spin while they wait for a busy core.

    Unlike `torch.set_num_threads`, OpenMP's own limit holds for the calling thread alone.
    """
    threads = torch.get_num_threads()
    share = max(threads // 2, 1) if width <= MAX_SHARING_WIDTH else threads
    return _openmp().limit(limits=share)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
