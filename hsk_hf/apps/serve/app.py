"""The routes of `hsk serve`, and what each asks of the models."""

import asyncio
import io
import ipaddress
import itertools
import json
import logging
import math
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hsk_hf import __version__
from hsk_hf.apps.corpus.pages import served_view
from hsk_hf.apps.serve import schemas
from hsk_hf.apps.serve.batching import LANE_CHARACTERS, Batcher, tune_process
from hsk_hf.apps.web import Guard, listen, reply, run_app
from hsk_hf.cores import plan_cores
from hsk_hf.errors import AnalyzerError, InputError
from hsk_hf.inference import classify, outputs_in_chunks, parse
from hsk_hf.io.page import page_text
from hsk_hf.io.writers.tables import escape_controls, to_json
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.text.answers import sigmoid, softmax
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer
from hsk_hf.text.words import MAX_TEXT_LENGTH

logger = logging.getLogger(__name__)

PIECE_BYTES = 64 << 10
FAILURES = {
    status: {"model": schemas.Failure, "description": meaning}
    for status, meaning in {
        401: "The bearer token is missing or wrong.",
        408: "The body came too slowly.",
        413: "The body is too large.",
        422: "The body is malformed.",
        503: "The server is full, or the analyser keeps failing.",
    }.items()
}

Answer = dict[str, object]


Job = tuple[str, schemas.Parameters | None]  # A method of `Models`, and its parameters.


class Models:
    """A route's method takes texts and its parameters, and returns an answer for each text."""

    def __init__(self, classifier: tuple[Classifier, Tokenizer], parser: Parser) -> None:
        (self._model, self._tokenizer), self._parser = classifier, parser

    @property
    def processes(self) -> int:
        """How many forked processes should classify short texts. Only Linux forks safely."""
        model = self._model
        can_fork = (
            sys.platform == "linux"
            and model.logit_bias.is_cpu
            and self._tokenizer.text_encoder.is_raw
        )
        workers, _ = plan_cores(model.config.hidden_size, beside_analyzer=False)
        return workers if can_fork and workers > 1 else 0

    def answer(self, job: Job, texts: list[str]) -> list[bytes]:
        """Return each text's answer as JSON."""
        answers = getattr(self, job[0])(texts, **dict(job[1] or {}))
        return [
            _long_json(answer) if len(text) > LANE_CHARACTERS[0] else to_json(answer).encode()
            for text, answer in zip(texts, answers, strict=True)
        ]

    def labels(
        self, texts: list[str], function_to_apply: str | None = None, top_k: int | None = None
    ) -> list[list[Answer]]:
        model, tokenizer = self._model, self._tokenizer
        if function_to_apply is None:
            documents = classify(model, tokenizer, texts, labels_only=True)
            scores = [x.scores if x.value is None else {"value": x.value} for x in documents]
        else:
            chunks = outputs_in_chunks(model, tokenizer, texts, cached=False)
            logits = np.concatenate([chunk.logits.numpy() for chunk in chunks])
            values = {"none": logits, "sigmoid": sigmoid(logits), "softmax": softmax(logits)}
            names = ["value"] if model.task.name == "regression" else model.config.labels
            rows = values[function_to_apply].tolist()
            scores = [{names[at]: score for at, score in enumerate(row)} for row in rows]
        ranked = (sorted(row.items(), key=lambda pair: -pair[1])[:top_k] for row in scores)
        return [[{"label": label, "score": score} for label, score in row] for row in ranked]

    def phrases(self, texts: list[str], evidence_share: float | None = None) -> list[Answer]:
        return _as_dicts(classify(self._model, self._tokenizer, texts, None, evidence_share))

    def parses(
        self, texts: list[str], scheme: str | None = None, presegmented: bool = False
    ) -> list[Answer]:
        return _as_dicts(parse(self._parser, texts, scheme, presegmented))

    def views(self, texts: list[str]) -> list[Answer]:
        answers = classify(self._model, self._tokenizer, texts)
        return list(map(served_view, answers, parse(self._parser, texts)))


def _as_dicts(answers: Iterable[Document]) -> list[Answer]:
    documents = list(answers)
    for document in documents:
        document.analysis = None  # Of a long text, it takes as much memory as the answer.
    return [document.to_dict() for document in documents]


def _long_json(answer: Answer) -> bytes:
    """Unlike `json.dumps`, this lets other threads run."""
    pieces, stream = json.JSONEncoder(ensure_ascii=False).iterencode(answer), io.BytesIO()
    while text := "".join(itertools.islice(pieces, 10_000)):
        stream.write(escape_controls(text).encode())
    return stream.getvalue()


def serve(
    models: Models, *, name: str, language: str, host: str, port: int, token: str | None, queue: int
) -> None:
    """Answer until SIGTERM or Ctrl-C. The page shows the model's `name`."""
    batcher = Batcher(models.answer, queue, models.processes)
    # So that no caller waits for an analyser to start.
    models.phrases(["준비"])
    models.parses(["준비"])
    about = {"needsToken": bool(token), "maxLength": MAX_TEXT_LENGTH}
    app = create_app(models, batcher, token, page_text("server", about, name, language))
    tune_process()
    listener = listen(host, port)
    if not token and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        logger.warning("anyone who can reach %s can use this server; set --token", host)
    run_app(app, listener)
    if batcher.deadline < math.inf:  # Python would wait for a batch that nobody wants, or hangs.
        os._exit(0)


def create_app(models: Models, batcher: Batcher, token: str | None, page: str) -> ASGIApp:
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="hsk-hf", version=__version__, docs_url=None, redoc_url=None)
    app.add_exception_handler(
        HTTPException, lambda request, error: _failure(error, request.url.path)
    )
    described: dict[str, Any] = {
        "responses": FAILURES,
        "dependencies": [Depends(HTTPBearer(auto_error=False))],  # `Guard` does the checking.
        "openapi_extra": None if token else {"security": [{}]},  # This makes the token optional.
    }

    def answer(method: Callable, request: schemas.Texts, always_list: bool = False) -> Response:
        texts = [request.inputs] if isinstance(request.inputs, str) else request.inputs
        needs_no_parser = method in (models.labels, models.phrases)
        slices = batcher.answers((method.__name__, request.parameters), texts, needs_no_parser)
        return _SpooledReply(slices, is_list=always_list or texts is request.inputs)

    @app.post("/", response_model=list[list[schemas.LabelScore]], **described)
    async def labels(request: schemas.LabelRequest) -> Response:
        """For each text, its labels with their scores, the highest first."""
        return answer(models.labels, request, always_list=True)

    @app.post("/phrases", response_model=schemas.Answer | list[schemas.Answer], **described)
    async def phrases(request: schemas.PhraseRequest) -> Response:
        """The answers of the `phrase-structure` pipeline."""
        return answer(models.phrases, request)

    @app.post("/parse", response_model=schemas.Parse | list[schemas.Parse], **described)
    async def parses(request: schemas.ParseRequest) -> Response:
        """The answers of the `sentence-structure` pipeline."""
        return answer(models.parses, request)

    @app.post("/view", include_in_schema=False)
    async def views(request: schemas.Texts) -> Response:
        """What the trial page shows."""
        return answer(models.views, request)

    @app.get("/health", responses={503: {"model": schemas.Health}})
    async def health(response: Response) -> schemas.Health:
        """Gives 503 while a batch is taking far longer than its length explains."""
        is_hung = time.monotonic() > batcher.deadline
        response.status_code = 503 if is_hung else 200
        return schemas.Health(status="hung" if is_hung else "ok", waiting=len(batcher))

    @app.get("/", response_class=HTMLResponse)
    async def trial_page() -> str:
        """A page on which to try a text."""
        return page

    posts = {
        x.path: x.endpoint for x in app.routes if isinstance(x, APIRoute) and x.methods == {"POST"}
    }

    async def directly(scope: Scope, receive: Receive, send: Send) -> None:
        """FastAPI's way to a route would cost half as much as the answer."""
        if scope.get("method") != "POST" or not (route := posts.get(scope["path"])):
            return await app(scope, receive, send)
        try:
            schema = route.__annotations__["request"]
            response = await route(schema.model_validate(_json_of(scope, await receive())))
            await response(scope, receive, send)
        except (ValidationError, InputError, AnalyzerError) as error:
            await _failure(error)(scope, receive, send)

    return Guard(directly, token)


def _json_of(scope: Scope, message: Message) -> object:
    kind = dict(scope["headers"]).get(b"content-type", b"").partition(b";")[0].strip().lower()
    if not (kind.startswith(b"application/") and kind.endswith((b"/json", b"+json"))):
        raise InputError("the header Content-Type must be application/json")
    try:
        return json.loads(message["body"])
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from error


class _SpooledReply(Response):
    """A JSON list, or its only item. It waits on disk, since a parse is 100 times its text."""

    def __init__(self, slices: AsyncIterator[list[bytes]], is_list: bool) -> None:
        self._slices, self._is_list = slices, is_list

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(PIECE_BYTES) as file:
            file.write(b"[" * self._is_list)
            async for items in self._slices:
                file.writelines([b", " * (file.tell() > 1), b", ".join(items)])
                items.clear()  # Or they would stay until the next slice is answered.
            file.write(b"]" * self._is_list)
            size = file.tell()
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % size)]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            file.seek(0)
            while piece := file.read(PIECE_BYTES):
                more = file.tell() < size
                await send({"type": "http.response.body", "body": piece, "more_body": more})
                if more:
                    await asyncio.sleep(0)  # A fast reader never makes `send` wait.


def _failure(error: Exception, path: str = "") -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause, place = first.get("ctx", {}).get("error"), ".".join(map(str, first["loc"]))
        error = (
            cause if isinstance(cause, InputError) else InputError(f"body.{place}: {first['msg']}")
        )
    if isinstance(error, HTTPException):
        is_shared = error.status_code == 405 and path == "/"  # Starlette names one route's method.
        headers = {"Allow": "GET, POST"} if is_shared else error.headers
        return reply({"error": error.detail}, error.status_code, headers)
    if isinstance(error, InputError):
        return reply({"error": str(error)}, 422)
    return reply({"error": str(error)}, 503, {"Retry-After": "1"})
