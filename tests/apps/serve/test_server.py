"""The routes of `hsk serve`."""

import contextlib
import json
import select
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from huggingface_hub import InferenceClient
from transformers import pipeline

from hsk_hf.apps.serve.app import Models
from hsk_hf.apps.web import MAX_BODY_BYTES
from hsk_hf.inference import parse
from hsk_hf.saving.loading import PARSER
from tests.apps.serve.harness import HEADERS, TOKEN, reply_of, serving
from tests.helpers import (
    FIXTURES,
    HSK,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    TEXTS,
    assert_same_predictions,
    predict,
    run,
    tiny_model,
    wait_for,
)

FUNCTIONS = ("softmax", "sigmoid", "none")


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
    assert server.ask("/health", None, {}) == (200, {"status": "ok", "waiting": 0})


@pytest.mark.parametrize(
    ("body", "headers", "status", "named"),
    [
        ({"inputs": "비"}, HEADERS | {"Authorization": "Bearer no"}, 401, "Authorization"),
        ({"inputs": "비"}, {"Authorization": f"Bearer {TOKEN}"}, 422, "Content-Type"),
        ({"inputs": "비"}, HEADERS | {"Content-Type": "text/plain"}, 422, "Content-Type"),
        (iter([b" " * (MAX_BODY_BYTES + 1)]), HEADERS, 413, "2,097,152"),
        (b"{", HEADERS, 422, "JSON"),
        (b"[" * 100_000, HEADERS, 422, "not JSON"),
        (b"[]", HEADERS, 422, "JSON object"),
        (b"\xff\xfe\xfd", HEADERS, 422, "body"),
        ({"text": "비"}, HEADERS, 422, "inputs"),
        ({"inputs": 3}, HEADERS, 422, "inputs is not a string"),
        ({"inputs": "a" * 250_001}, HEADERS, 422, "the limit is 250,000"),
        ({"inputs": ["a"] * 1001}, HEADERS, 422, "1,001 texts; the limit is 1,000"),
        ({"inputs": ["a", "a" * 250_001]}, HEADERS, 422, "inputs[1] has 250,001 characters"),
        ({"inputs": ["a", "b", None]}, HEADERS, 422, "inputs[2] is not a string"),
        ({"inputs": "비", "parameters": {"topk": 1}}, HEADERS, 422, "topk"),
        ({"inputs": "비", "parameters": {"function_to_apply": "x"}}, HEADERS, 422, "'sigmoid'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_status_and_its_cause(server, body, headers, status, named):
    found, said = server.ask("/", body, headers)
    assert (found, list(said)) == (status, ["error"])
    assert named in said["error"]


@pytest.mark.parametrize("token", ["", " \t"])
def test_an_empty_token_is_refused_before_the_model_loads(hsk, monkeypatch, tmp_path, token):
    command = "serve", "--model", tmp_path / "missing"
    monkeypatch.setenv("HSK_TOKEN", TOKEN)
    assert "--token is empty" in hsk(*command, "--token", token, status=2).err
    monkeypatch.setenv("HSK_TOKEN", token)
    assert "$HSK_TOKEN is empty" in hsk(*command, status=2).err


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_real_client_gets_the_function_that_it_asks_for(server, loaded, function):
    options = {"function_to_apply": function, "top_k": 3}
    found = InferenceClient(server.url, token=TOKEN).text_classification(NEW_TEXTS[0], **options)
    stock = pipeline("text-classification", loaded[0], tokenizer=loaded[1])
    expected = stock(NEW_TEXTS[0], **options)
    assert [one.label for one in found] == [one["label"] for one in expected]
    assert [one.score for one in found] == pytest.approx([x["score"] for x in expected], abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "usual"),
    [
        ({"problem_type": "multi_label_classification"}, "sigmoid"),
        ({"problem_type": "regression", "id2label": {0: "a"}, "label2id": {"a": 0}}, "none"),
    ],
)
def test_the_functions_serve_the_other_tasks_too(tokenizer, settings, usual):
    model = tiny_model(tokenizer, **settings).eval()
    models = Models((model, tokenizer.text_encoder), None)
    stock = pipeline("text-classification", model, tokenizer=tokenizer, top_k=None)
    for function in FUNCTIONS:
        (found,) = models.labels(NEW_TEXTS[:1], function, None)
        (expected,) = stock(NEW_TEXTS[:1], function_to_apply=function)
        assert [x["score"] for x in found] == pytest.approx(
            [x["score"] for x in expected], abs=1e-5
        )
    assert models.labels(NEW_TEXTS, usual, None) == models.labels(NEW_TEXTS, None, None)


def test_a_reply_of_many_pieces_is_the_whole_answer(server):
    texts = [" ".join(TEXTS), "", "\x1b\u202e비 \ud83d"]
    body = json.dumps({"inputs": texts, "options": {"wait_for_model": True}}).encode()
    expected = [one.to_dict() for one in parse(PARSER.load(None), texts)]

    def rounded(answers):
        return json.loads(json.dumps(answers), parse_float=lambda x: pytest.approx(float(x), 1e-3))

    assert server.ask("/parse", body) == (200, rounded(expected))
    assert server.ask("/parse", {"inputs": []}) == (200, [])


def test_what_the_description_allows_is_allowed(server):
    assert len(server.ask("/", {"inputs": "비", "parameters": {"top_k": 2.0}})[1][0]) == 2
    with contextlib.closing(server.connect()) as connection:
        connection.request("PUT", "/")
        assert connection.getresponse().headers["Allow"] == "GET, POST"


def test_the_description_has_the_token_and_every_field_of_the_answers(server):
    _, described = server.ask("/openapi.json")
    parts = described["components"]
    assert parts["securitySchemes"] == {"HTTPBearer": {"type": "http", "scheme": "bearer"}}

    def assert_described(value, schema):
        if "$ref" in schema:
            fields = parts["schemas"][schema["$ref"].rpartition("/")[2]]["properties"]
            for name, inner in value.items():
                assert_described(inner, fields[name])
        elif isinstance(value, list):
            for item in value:
                assert_described(item, schema["items"])
        elif isinstance(value, dict):
            assert schema["additionalProperties"] == {"type": "number"}

    for route in ("/", "/phrases", "/parse"):
        post = described["paths"][route]["post"]
        assert post["security"] == [{"HTTPBearer": []}]
        schema = post["responses"]["200"]["content"]["application/json"]["schema"]
        _, found = server.ask(route, {"inputs": NEW_TEXTS})
        assert_described(found, schema.get("anyOf", [schema])[-1])


@pytest.mark.slow
def test_each_of_many_callers_gets_its_own_answer(server):
    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda text: server.ask("/phrases", {"inputs": text})[1], TEXTS))
    assert [(one["text"], one["label"]) for one in replies] == list(zip(TEXTS, LABELS, strict=True))


@pytest.mark.slow
def test_the_routes_keep_to_their_openapi_description(server, tmp_path):
    refusals = '[checks.negative_data_rejection]\nexpected-statuses = ["413", "422"]\n'
    (tmp_path / "schemathesis.toml").write_text(refusals)
    command = [HSK.with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", 1]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--max-examples", 15]
    run(*command, "--phases", "fuzzing", cwd=tmp_path, environment={"NO_PROXY": "127.0.0.1"})


def test_headers_without_end_are_refused(server):
    with contextlib.closing(server.connect()) as connection:
        connection.connect()
        connection.sock.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nLong: " + b"a" * 70_000)
        assert connection.sock.recv(12) == b"HTTP/1.1 400"


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


@linux_only
def test_forked_processes_classify_short_texts_and_a_thread_takes_over_if_one_dies(server):
    """It ends the shared server's processes, and so comes after the others that use it."""
    expected = server.ask("/phrases", {"inputs": NEW_TEXTS})[1]
    first, second = server.children()
    with server.frozen():
        held = server.send("/phrases", {"inputs": NEW_TEXTS})
        assert server.ask("/parse", {"inputs": "비"})[0] == 200
        assert server.ask("/phrases", {"inputs": TEXTS * 2})[0] == 200
        assert not select.select([held.sock], [], [], 0)[0]
        first.kill(), second.kill()
        assert_same_predictions(reply_of(held)[1], expected)
    assert_same_predictions(server.ask("/phrases", {"inputs": NEW_TEXTS})[1], expected)


@linux_only
@pytest.mark.slow
def test_no_process_outlives_a_server_that_is_killed():
    with serving(FIXTURES / "format-4", "--parser", FIXTURES / "format-3-parser") as server:
        children = server.children()
        assert len(children) == 2

    def has_ended(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(has_ended, children)), 30)
