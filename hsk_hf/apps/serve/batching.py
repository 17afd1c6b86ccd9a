"""Requests take turns at the model in slices, and those that wait together share a batch."""

import asyncio
import bisect
import ctypes
import gc
import math
import platform
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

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

# Takes a job and texts, and gives an answer for each.
Work = Callable[[Any, list[str]], Sequence[object]]
Write = Callable[[object], None]


class Slice(NamedTuple):
    """Some of a request's texts. Only slices of the same job can share a batch."""

    job: Hashable
    texts: list[str]
    write: Write


class Batcher:
    """Gives each request to the lane for its size, one slice at a time."""

    def __init__(self, work: Work, capacity: int) -> None:
        self._capacity = capacity
        self._lanes = [Lane(work) for _ in range(len(LANE_CHARACTERS) + 1)]

    def __len__(self) -> int:
        return sum(len(lane.waiting) for lane in self._lanes)

    @property
    def deadline(self) -> float:
        """When the batches in progress should have ended; infinity if there are none."""
        return min(lane.deadline for lane in self._lanes)

    async def answer(self, job: Hashable, texts: list[str], write: Write) -> None:
        """Call `write` with each answer in order, in the lane's thread."""
        if len(self) >= self._capacity:
            reason = f"the queue is full at {self._capacity:,} requests"
            raise HTTPException(503, reason, {"Retry-After": "1"})
        lane = self._lanes[bisect.bisect_left(LANE_CHARACTERS, _size(texts))]
        for part in chunks_of(texts, len, BATCH_CHARACTERS):
            await lane.answer(Slice(job, part, write))


class Lane:
    """A queue of slices, and the thread that answers them."""

    def __init__(self, work: Work) -> None:
        self.waiting: dict[asyncio.Future, Slice] = {}
        self.deadline = math.inf
        self._work, self._thread = work, ThreadPoolExecutor(1)
        self._callers = 0  # How many there were when the last batch ended.
        self._runner: asyncio.Task | None = None

    async def answer(self, part: Slice) -> None:
        done: asyncio.Future = asyncio.Future()
        self.waiting[done] = part
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run())
        try:
            if error := await done:
                raise error
        finally:
            self.waiting.pop(done, None)  # A caller who hangs up loses the place.

    async def _run(self) -> None:
        while await self._gather():
            job = next(iter(self.waiting.values())).job
            sizes = {done: _size(x.texts) for done, x in self.waiting.items() if x.job == job}
            batch = next(chunks_of(sizes, sizes.__getitem__, BATCH_CHARACTERS))
            seconds = HANG_SECONDS + HANG_SECONDS_PER_CHARACTER * sum(map(sizes.__getitem__, batch))
            self.deadline = time.monotonic() + seconds
            parts = [self.waiting.pop(done) for done in batch]
            work = asyncio.wrap_future(self._thread.submit(self._answer, parts))
            await asyncio.wait([work])
            self.deadline, self._callers = math.inf, len(batch) + len(self.waiting)
            for done in batch:
                if not done.cancelled():
                    done.set_result(work.exception())

    async def _gather(self) -> bool:
        seen = 0
        while seen < len(self.waiting) < self._callers:
            seen = len(self.waiting)
            await asyncio.sleep(LULL_SECONDS)
        return bool(self.waiting)

    def _answer(self, parts: list[Slice]) -> None:
        texts = [text for part in parts for text in part.texts]
        writes = (part.write for part in parts for _ in part.texts)
        for write, answer in zip(writes, self._work(parts[0].job, texts), strict=True):
            write(answer)
        if _size(texts) >= BATCH_CHARACTERS:  # Give the memory back to the system.
            del answer  # The last one may be the large one.
            gc.collect()
            if _GLIBC:
                _GLIBC.malloc_trim(0)


def _size(texts: list[str]) -> int:
    return sum(map(len, texts)) + len(texts)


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
