"""The order in which slices reach the model."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.apps.serve import batching
from hsk_hf.apps.serve.batching import BATCH_CHARACTERS, Batcher
from tests.helpers import wait_for


async def answers(batcher, job, texts):
    return [answer async for part in batcher.answers(job, texts) for answer in part]


def behind(first, *others, hang_up=()):
    """Gives the batches and the answers, when `others` arrive while the model is on `first`."""
    batches, gate = [], threading.Event()

    def work(job, texts):
        batches.append((job, "".join(text[0] for text in texts)))
        return gate.wait() and [text.upper() for text in texts]

    async def ask():
        batcher = Batcher(work, capacity=9)
        callers = [asyncio.create_task(answers(batcher, *first))]
        await asyncio.to_thread(wait_for, lambda: batches)
        callers += [asyncio.create_task(answers(batcher, *one)) for one in others]
        await asyncio.sleep(0)
        for at in sorted(hang_up, reverse=True):
            callers.pop(at).cancel()
        await asyncio.sleep(0)
        gate.set()
        return await asyncio.gather(*callers)

    return batches, asyncio.run(ask())


def slices(letters):
    return [letter * BATCH_CHARACTERS for letter in letters]


def test_requests_that_wait_share_a_batch_with_those_of_their_kind():
    batches, found = behind((1, ["a"]), (1, ["b", "c"]), (2, ["d"]), (1, ["e"]))
    assert found == [["A"], ["B", "C"], ["D"], ["E"]]
    assert batches == [(1, "a"), (1, "bce"), (2, "d")]


def test_large_requests_take_turns():
    batches, found = behind((1, slices("abc")), (1, slices("xy")))
    assert found == [slices("ABC"), slices("XY")]
    assert "".join(texts for _, texts in batches) == "axbyc"


def test_no_more_work_is_done_for_callers_who_hang_up():
    batches, found = behind(*((1, slices(one)) for one in ("abc", "m", "xy")), hang_up=(0, 1))
    assert found == [slices("XY")]
    assert "".join(texts for _, texts in batches) == "axy"


def test_callers_who_come_back_one_after_another_share_a_batch_again(monkeypatch):
    monkeypatch.setattr(batching, "LULL_SECONDS", 0.5)
    sizes = []

    def work(job, texts):
        sizes.append(len(texts))
        return texts

    async def call(batcher, pause):
        await answers(batcher, 1, ["a"])
        await asyncio.sleep(pause)
        await answers(batcher, 1, ["b"])

    async def ask():
        batcher = Batcher(work, capacity=9)
        await asyncio.gather(*(call(batcher, pause) for pause in (0, 0.02, 0.04)))

    asyncio.run(ask())
    assert sizes == [3, 3]


def test_two_workers_each_take_half_of_the_callers(monkeypatch):
    monkeypatch.setattr(batching, "LULL_SECONDS", 0.2)
    sizes, both = [], threading.Barrier(2, timeout=30)

    def work(job, texts):
        sizes.append(len(texts))
        both.wait()
        return texts

    async def call(lane, text):
        return [await lane.answer(1, [text]) for _ in range(3)]

    async def ask():
        lane = batching.Lane(work, ThreadPoolExecutor(2), workers=2)
        return await asyncio.gather(*(call(lane, text) for text in "abcdefgh"))

    assert asyncio.run(ask()) == [[[text]] * 3 for text in "abcdefgh"]
    assert sizes == [4] * 6
