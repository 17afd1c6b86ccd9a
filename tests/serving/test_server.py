"""`hsk serve` as a real process on loopback."""

import asyncio
import contextlib
import json
import signal
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil
import pytest
from huggingface_hub import InferenceClient

from hsk_hf.inference import predict
from hsk_hf.serving import batching
from hsk_hf.serving.batching import Batcher
from hsk_hf.serving.guard import MAX_BODY_BYTES
from tests.helpers import (
    HSK,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    TEXTS,
    assert_same_predictions,
    run,
    wait_for,
)

TOKEN = "for-this-test"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(NamedTuple):
    process: subprocess.Popen
    url: str

    def ask(self, route, body=None, token=TOKEN):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            reply = OPENER.open(
                urllib.request.Request(self.url + route, data, headers), timeout=120
            )
        except urllib.error.HTTPError as failure:
            reply = failure
        with reply:
            return reply.status, json.load(reply)


@contextlib.contextmanager
def serving(model, *options):
    command = [HSK, "serve", "--model", model, "--port", "0", "--token", TOKEN, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield Server(process, process.stderr.readline().split()[-1])
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(trained):
    with serving(trained) as started:
        yield started


def test_the_real_inference_client_and_the_other_routes(server, loaded):
    assert server.url.startswith("http://127.0.0.1:")
    first, _ = InferenceClient(server.url, token=TOKEN).text_classification(NEW_TEXTS[0], top_k=2)
    expected = list(predict(*loaded, NEW_TEXTS))
    assert (first.label, first.score) == (
        NEW_LABELS[0],
        pytest.approx(expected[0]["score"], abs=1e-4),
    )
    assert_same_predictions(server.ask("/phrases", {"inputs": NEW_TEXTS})[1], expected)
    _, parsed = server.ask("/parse", {"inputs": "비가 온다", "parameters": {"scheme": "sejong"}})
    assert parsed["sentences"][0]["words"][0]["relation"] == "NP_SBJ"
    assert server.ask("/health", token="") == (200, {"status": "ok", "waiting": 0})


@pytest.mark.parametrize(
    ("body", "token", "status"),
    [
        ({"inputs": "비"}, "another", 401),
        (iter([b" " * (MAX_BODY_BYTES + 1)]), TOKEN, 413),
        (b"{", TOKEN, 422),
        (b"\xff\xfe\xfd", TOKEN, 422),
        ({"inputs": 3}, TOKEN, 422),
        ({"inputs": "a" * 250_001}, TOKEN, 422),
        ({"inputs": "비", "parameters": {"topk": 1}}, TOKEN, 422),
    ],
    ids=["token", "large", "not JSON", "not text", "number", "long text", "misspelt"],
)
def test_a_bad_request_gets_its_status_and_a_reason(server, body, token, status):
    found, said = server.ask("/", body, token)
    assert (found, list(said)) == (status, ["error"])


def test_each_of_many_callers_gets_its_own_answer_even_after_kkma_dies(server):
    (worker,) = psutil.Process(server.process.pid).children()
    worker.kill()
    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda text: server.ask("/phrases", {"inputs": text})[1], TEXTS))
    assert [(one["text"], one["label"]) for one in replies] == list(zip(TEXTS, LABELS, strict=True))


def test_requests_that_wait_share_a_batch_with_those_of_their_kind():
    batches, gate = [], threading.Event()

    def work(job, texts):
        batches.append((job, texts))
        return gate.wait() and [text.upper() for text in texts]

    async def ask():
        batcher = Batcher(work, capacity=9)
        first = asyncio.ensure_future(batcher.answer(1, ["a"]))
        await asyncio.to_thread(wait_for, lambda: batches)
        rest = asyncio.gather(
            *(batcher.answer(*one) for one in ((1, ["b", "c"]), (2, ["d"]), (1, ["e"])))
        )
        gate.set()
        return [await first, *await rest]

    assert asyncio.run(ask()) == [["A"], ["B", "C"], ["D"], ["E"]]
    assert batches == [(1, ["a"]), (1, ["b", "c", "e"]), (2, ["d"])]


def test_a_full_queue_gets_503_and_sigterm_finishes_what_is_in_hand(trained):
    with serving(trained, "--queue", "1") as server, ThreadPoolExecutor(4) as pool:
        (worker,) = psutil.Process(server.process.pid).children()
        worker.suspend()  # The first request now lasts as long as the test wants.
        asked = [pool.submit(server.ask, "/", {"inputs": text}) for text in NEW_TEXTS]
        wait_for(lambda: sum(one.done() for one in asked) >= 2)
        server.ask("/health")  # All four have been read by now.
        server.process.send_signal(signal.SIGTERM)
        worker.resume()
        assert {one.result()[0] for one in asked} == {200, 503}
        assert server.process.wait(60) == 0


def test_the_routes_keep_to_their_openapi_description(server, tmp_path):
    refusals = '[checks.negative_data_rejection]\nexpected-statuses = ["413", "422"]\n'
    (tmp_path / "schemathesis.toml").write_text(refusals)
    command = [HSK.with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", 1]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--max-examples", 15]
    run(*command, "--phases", "fuzzing", cwd=tmp_path, environment={"NO_PROXY": "127.0.0.1"})


def test_the_page_classifies_a_text(server, page):
    page.goto(server.url)
    page.get_by_label("Text").fill(f"<b>{NEW_TEXTS[0]}")
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button").click()
    page.get_by_role("status").get_by_text(NEW_LABELS[0]).wait_for()
    assert page.locator("#phrases span").first.text_content().startswith("<b>")


def test_callers_who_come_back_one_after_another_share_a_batch_again(monkeypatch):
    monkeypatch.setattr(batching, "LULL_SECONDS", 0.5)
    sizes = []

    def work(job, texts):
        sizes.append(len(texts))
        return texts

    async def call(batcher, pause):
        await batcher.answer(1, ["a"])
        await asyncio.sleep(pause)
        await batcher.answer(1, ["b"])

    async def ask():
        batcher = Batcher(work, capacity=9)
        await asyncio.gather(*(call(batcher, pause) for pause in (0, 0.02, 0.04)))

    asyncio.run(ask())
    assert sizes == [3, 3]
