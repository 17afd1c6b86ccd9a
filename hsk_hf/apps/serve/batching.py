"""Requests take turns at the model in slices, and those that wait together share a batch."""

import asyncio
import bisect
import collections
import ctypes
import gc
import itertools
import math
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import torch
from starlette.exceptions import HTTPException

from hsk_hf.text.document import chunks_of

BATCH_CHARACTERS = 16_000
# One text cannot be sliced, so short, medium and long requests each have a queue and a thread.
LANE_CHARACTERS = (2_000, BATCH_CHARACTERS)
# Callers who were answered together come back together, so the next batch waits for them. It waits
# until none has come for this long.
LULL_SECONDS = 0.002
# A batch that takes longer than the sum of these counts as hung.
HANG_SECONDS, HANG_SECONDS_PER_CHARACTER = 10, 0.002

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_MMAP_THRESHOLD, PR_SET_TIMERSLACK = -3, 29  # From malloc.h and prctl.h.

Work = Callable[[Any, list[str]], list[bytes]]  # Takes a job and texts, and answers each.
_inherited: list[Work] = []  # A forked process finds its work here.


class Batcher:
    """Gives each request to the lane for its size, one slice at a time.

    Threads would wait for each other's Python, so short requests can go to forked `processes`.
    """

    def __init__(self, work: Work, capacity: int, processes: int = 0) -> None:
        self._work, self._capacity = work, capacity
        self._lanes = [Lane(self._in_thread) for _ in range(len(LANE_CHARACTERS) + 1)]
        self._forked = self._lanes[0]
        if processes:
            context = multiprocessing.get_context("fork")
            pool = ProcessPoolExecutor(processes, context, _start_process, (work,))
            pool.submit(int).result()  # They are forked now, before any thread or socket exists.
            self._lanes.append(Lane(_in_process, pool, processes))
            self._forked = self._lanes[-1]

    def __len__(self) -> int:
        return sum(len(lane.waiting) for lane in self._lanes)

    @property
    def deadline(self) -> float:
        """When the batches in progress should have ended; infinity if there are none."""
        return min((x for lane in self._lanes for x in lane.deadlines), default=math.inf)

    async def answers(
        self, job: Hashable, texts: list[str], may_fork: bool = False
    ) -> AsyncIterator[list[bytes]]:
        """Yield each slice's answers. Only slices of the same `job` can share a batch."""
        if len(self) >= self._capacity:
            reason = f"the queue is full at {self._capacity:,} requests"
            raise HTTPException(503, reason, {"Retry-After": "1"})
        at = bisect.bisect_left(LANE_CHARACTERS, _size(texts))
        lane = self._forked if may_fork and at == 0 else self._lanes[at]
        for part in chunks_of(texts, len, BATCH_CHARACTERS):
            try:
                yield await lane.answer(job, part)
            except BrokenExecutor:  # A process was killed, and the thread takes over.
                self._forked = self._lanes[0]
                yield await self._forked.answer(job, part)

    def _in_thread(self, job: Hashable, texts: list[str]) -> list[bytes]:
        answers = self._work(job, texts)
        if _size(texts) >= BATCH_CHARACTERS:  # Give the memory back to the system.
            gc.collect()
            if _GLIBC:
                _GLIBC.malloc_trim(0)
        return answers


class Lane:
    """A queue of slices, and the workers that answer them."""

    def __init__(self, work: Work, executor: Executor | None = None, workers: int = 1) -> None:
        self.waiting: dict[asyncio.Future, tuple[Hashable, list[str]]] = {}
        self.deadlines: list[float] = []
        self._work, self._executor, self._workers = work, executor or ThreadPoolExecutor(1), workers
        self._runners: set[asyncio.Task] = set()
        self._callers = 0
        # How many callers there were as the last batches ended. Some are always on their way back.
        self._recent = collections.deque([0], 2 * workers - 1)

    async def answer(self, job: Hashable, texts: list[str]) -> list[bytes]:
        done: asyncio.Future[list[bytes]] = asyncio.Future()
        self.waiting[done], self._callers = (job, texts), self._callers + 1
        self._runners = {runner for runner in self._runners if not runner.done()}
        if len(self._runners) < self._workers:
            self._runners.add(asyncio.create_task(self._run()))
        try:
            return await done
        finally:
            self._callers -= 1
            self.waiting.pop(done, None)  # A caller who hangs up loses the place.

    async def _run(self) -> None:
        while batch := await self._gather():
            jobs, parts = zip(*batch.values(), strict=True)
            texts = list(itertools.chain.from_iterable(parts))
            deadline = time.monotonic() + HANG_SECONDS + HANG_SECONDS_PER_CHARACTER * _size(texts)
            self.deadlines.append(deadline)
            try:
                work = self._executor.submit(self._work, jobs[0], texts)
                answers = iter(await asyncio.wrap_future(work))
                for done, part in zip(batch, parts, strict=True):
                    own = list(itertools.islice(answers, len(part)))
                    if not done.done():
                        done.set_result(own)
            except Exception as error:
                for done in itertools.filterfalse(asyncio.Future.done, batch):
                    done.set_exception(error)
            self.deadlines.remove(deadline)
            self._recent.append(self._callers)

    async def _gather(self) -> dict[asyncio.Future, tuple[Hashable, list[str]]]:
        """Take one worker's share of the callers from the queue, once they have come."""
        seen = 0
        while seen < len(self.waiting) < max(self._recent) / self._workers:
            seen = len(self.waiting)
            await asyncio.sleep(LULL_SECONDS)
        share = math.ceil(max(*self._recent, self._callers) / self._workers)
        first_job = next((job for job, _ in self.waiting.values()), None)
        sizes = {done: _size(x) for done, (job, x) in self.waiting.items() if job == first_job}
        batch = next(chunks_of(sizes, sizes.__getitem__, BATCH_CHARACTERS, share), [])
        return {done: self.waiting.pop(done) for done in batch}


def _size(texts: list[str]) -> int:
    return sum(map(len, texts)) + len(texts)


def _start_process(work: Work) -> None:
    """Make a forked process outlast a Ctrl-C, and end when the server does, however that is."""

    def follow_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
        os._exit(0)

    _inherited.append(work)
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_server, daemon=True).start()


def _in_process(job: Hashable, texts: list[str]) -> list[bytes]:
    return _inherited[0](job, texts)


def tune_process() -> None:
    """Keep a long request from holding up short ones, and from holding on to memory."""
    # A full collection amid a long text stops all threads for seconds, so it waits for its end.
    gc.freeze()
    gc.set_threshold(5_000, 5, 5_000)
    # A thread gives up the GIL at each of torch's operations, and would wait 5 ms to get it back.
    # Its wait starts anew whenever the holder lets go for an instant, as `regex` does for each
    # word, so the wait must be shorter than a word takes.
    sys.setswitchinterval(5e-6)
    if _GLIBC:
        _GLIBC.prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1), 0, 0, 0)  # Linux would add 50 µs to it.
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 1 << 20)  # Or it keeps the tensors that a thread freed.
