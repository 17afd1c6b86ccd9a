"""Requests that arrive while the model works are answered together in its next turn."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

BATCH_CHARACTERS = 16_000
# Callers who were answered together come back together, so the next batch waits for them. It waits
# until none has come for this long.
LULL_SECONDS = 0.002


class QueueFullError(Exception):
    """More requests wait than the server was told to hold."""


class Waiting(NamedTuple):
    job: Hashable  # Only requests for the same job share a batch.
    texts: list[str]
    answers: asyncio.Future


class Batcher:
    def __init__(self, work: Callable[[Any, list[str]], list[Any]], capacity: int) -> None:
        self._work, self._capacity = work, capacity
        self._waiting: deque[Waiting] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._callers = 0  # How many there were when the last batch ended.
        self._runner: asyncio.Task | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    async def answer(self, job: Hashable, texts: list[str]) -> list[Any]:
        if len(self._waiting) >= self._capacity:
            raise QueueFullError
        self._waiting.append(request := Waiting(job, texts, asyncio.Future()))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run())
        return await request.answers

    async def _run(self) -> None:
        while self._waiting:
            await self._gather()
            batch = self._take()
            texts = [text for request in batch for text in request.texts]
            work = asyncio.wrap_future(self._thread.submit(self._work, batch[0].job, texts))
            await asyncio.wait([work])
            self._callers = len(batch) + len(self._waiting)
            first = 0
            for request in batch:
                own, first = slice(first, first + len(request.texts)), first + len(request.texts)
                if request.answers.cancelled():
                    continue
                if error := work.exception():
                    request.answers.set_exception(error)
                else:
                    request.answers.set_result(work.result()[own])

    async def _gather(self) -> None:
        seen = 0
        while seen < len(self._waiting) < self._callers:
            seen = len(self._waiting)
            await asyncio.sleep(LULL_SECONDS)

    def _take(self) -> list[Waiting]:
        job, characters = self._waiting[0].job, 0
        batch: list[Waiting] = []
        others: deque[Waiting] = deque()
        for request in self._waiting:
            is_taken = request.job == job and characters < BATCH_CHARACTERS
            (batch if is_taken else others).append(request)
            characters += is_taken * sum(map(len, request.texts))
        self._waiting = others
        return batch
