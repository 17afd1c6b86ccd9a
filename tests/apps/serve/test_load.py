"""The server beside callers who hang up, stall, or ask for a lot. Order counts, seconds do not."""

import random
import select
import signal

import pytest

from hsk_hf.apps.web import MAX_BODY_BYTES, MAX_HELD_BYTES
from tests.apps.serve.harness import TINY, TINY_PARSER, reply_of, serving
from tests.helpers import TEXTS, wait_for

pytestmark = pytest.mark.slow
QUEUE, WORD = 10, {"inputs": "비"}
WORDS = " ".join(TEXTS).split()


@pytest.fixture(scope="module")
def server():
    limits = "web.PAUSE_SECONDS = 3; web.BODY_SECONDS = 5; batching.HANG_SECONDS = 1"
    with serving(TINY, "--parser", TINY_PARSER, "--queue", str(QUEUE), limits=limits) as started:
        yield started


def prose(seed, length):
    return " ".join(random.Random(seed).choices(WORDS, k=length))[:length]


def answered(connections, seconds=0):
    ready = select.select([one.sock for one in connections], [], [], seconds)[0]
    return [one for one in connections if one.sock in ready]


@pytest.mark.parametrize(
    ("route", "inputs"),
    [("/parse", prose(0, 50_000)), ("/phrases", [prose(seed, 50) for seed in range(1000)])],
    ids=["one long text", "many texts"],
)
def test_short_requests_are_answered_while_a_large_one_runs(server, route, inputs):
    large = server.send(route, {"inputs": inputs})
    for text in random.Random(0).sample(WORDS, 5):
        assert server.ask(route, {"inputs": text})[1]["text"] == text
    assert not answered([large])
    _, found = reply_of(large)
    assert inputs == (found["text"] if isinstance(inputs, str) else [one["text"] for one in found])


def test_a_hung_model_gives_503_and_callers_who_hang_up_lose_their_places(server):
    with server.frozen():
        first = server.send("/", WORD)
        wait_for(lambda: server.ask("/health") == (503, {"status": "hung", "waiting": 0}))
        callers = [server.send("/phrases", {"inputs": text}) for text in TEXTS[:QUEUE]]
        wait_for(lambda: server.waiting() == QUEUE)
        assert server.ask("/", WORD) == (503, {"error": "the queue is full at 10 requests"})
        gone = random.Random(0).sample(range(QUEUE), 5)
        for at in gone:
            callers[at].close()
        wait_for(lambda: server.waiting() == QUEUE - len(gone))
        last = server.send("/", WORD)
    assert reply_of(first)[0] == reply_of(last)[0] == 200
    for at in set(range(QUEUE)) - set(gone):
        assert reply_of(callers[at])[1]["text"] == TEXTS[at]
    assert server.ask("/health") == (200, {"status": "ok", "waiting": 0})


def test_requests_are_answered_after_kkma_dies(server):
    (worker,) = server.children()
    worker.kill()
    assert server.ask("/phrases", {"inputs": TEXTS[0]})[1]["text"] == TEXTS[0]


def test_stalled_uploads_end_and_shut_no_short_request_out(server):
    sizes = [MAX_BODY_BYTES - 1] * 12 + random.Random(0).choices(range(100), k=36)
    stalled = [server.stall(size) for size in sizes]
    assert server.ask("/", WORD)[0] == 200
    for connection in stalled[::4]:
        connection.close()
    assert [reply_of(one)[0] for one in stalled if one.sock] == [408] * 36


def test_bodies_in_hand_have_a_limit_of_which_earlier_callers_keep_nothing(server):
    large = b'{"inputs": "a"}'.ljust(MAX_BODY_BYTES)
    with server.frozen():
        asked = [server.send("/", WORD)]
        wait_for(lambda: server.ask("/health")[0] == 503)
        asked.pop().close()
        asked += [server.send("/", large) for _ in range(MAX_HELD_BYTES // MAX_BODY_BYTES)]
        wait_for(lambda: server.waiting() == len(asked), 30)
        status, said = server.ask("/", large)
        assert status == 503
        assert "8,388,608 bytes" in said["error"]
        asked.append(server.send("/", WORD))
        wait_for(lambda: server.waiting() == len(asked), 30)
    assert [reply_of(one)[0] for one in asked] == [200] * 5


def test_an_upload_that_drips_is_ended_too(server):
    dripping = server.send(
        "/", b"", {"Authorization": "Bearer for-this-test", "Content-Length": 99}
    )
    while not answered([dripping], 0.7):
        dripping.send(b" ")
    assert reply_of(dripping) == (408, {"error": "the body took over 5 s, or paused for over 3 s"})


def test_sigterm_finishes_what_is_in_hand_in_spite_of_stalled_uploads(server):
    """It ends the shared server, and so comes last."""
    with server.frozen():
        asked = [server.send("/", WORD) for _ in range(3)]
        stalled = [server.stall(10) for _ in range(20)]
        wait_for(lambda: server.ask("/health")[0] == 503)  # All have been read by now.
        server.process.send_signal(signal.SIGTERM)
    assert [reply_of(one)[0] for one in asked + stalled] == [200] * 3 + [408] * 20
    assert server.process.wait(60) == 0
