"""The server's lanes share one model, and none may wait for another inside it."""

import threading
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.cli.flags import load_classifier
from hsk_hf.inference import classify
from tests.apps.serve.harness import TINY


def test_a_text_is_answered_while_another_thread_is_inside_the_prior(monkeypatch):
    model, tokenizer = load_classifier(str(TINY))
    entered, released = threading.Event(), threading.Event()
    cuts = model.hsk.prior.cuts

    def held_the_first_time(*arguments):
        if not entered.is_set():
            entered.set()
            released.wait()
        return cuts(*arguments)

    def label():
        return next(classify(model, tokenizer, ["비가 온다"])).label

    monkeypatch.setattr(model.hsk.prior, "cuts", held_the_first_time)
    with ThreadPoolExecutor(2) as pool:
        try:
            held = pool.submit(label)
            assert entered.wait(60)
            found = pool.submit(label).result(30)
            assert not held.done()
        finally:
            released.set()
    assert found == held.result()
