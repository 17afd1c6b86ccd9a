"""The routes of `hsk serve`, and what each asks of the models."""

import ipaddress
import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from hsk_hf import __version__
from hsk_hf.apps.corpus.pages import served_view
from hsk_hf.apps.serve import schemas
from hsk_hf.apps.serve.batching import Batcher, tune_process
from hsk_hf.apps.web import Guard, SpooledReply, listen, reply, run_app
from hsk_hf.errors import AnalyzerError, InputError
from hsk_hf.inference import classify, outputs_in_chunks, parse
from hsk_hf.io.page import page_text
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.text.answers import sigmoid, softmax
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import Tokenizer
from hsk_hf.text.words import MAX_TEXT_LENGTH

logger = logging.getLogger(__name__)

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


class Models:
    """Each method takes texts and a route's parameters, and returns an answer for each text."""

    def __init__(self, classifier: tuple[Classifier, Tokenizer], parser: Parser) -> None:
        (self._model, self._tokenizer), self._parser = classifier, parser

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


def serve(
    models: Models, *, name: str, language: str, host: str, port: int, token: str | None, queue: int
) -> None:
    """Answer until SIGTERM or Ctrl-C. The page shows the model's `name`."""
    # So that no caller waits for an analyser to start.
    models.phrases(["준비"])
    models.parses(["준비"])
    batcher = Batcher(lambda job, texts: job[0](texts, **dict(job[1] or {})), queue)
    about = {"needsToken": bool(token), "maxLength": MAX_TEXT_LENGTH}
    app = create_app(models, batcher, token, page_text("server", about, name, language))
    tune_process()
    listener = listen(host, port)
    if not token and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        logger.warning("anyone who can reach %s can use this server; set --token", host)
    run_app(app, listener)
    if batcher.deadline < math.inf:  # Python would wait for a batch that nobody wants, or hangs.
        os._exit(0)


def create_app(models: Models, batcher: Batcher, token: str | None, page: str) -> FastAPI:
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="hsk-hf", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    for kind in (RequestValidationError, HTTPException, InputError, AnalyzerError):
        app.add_exception_handler(kind, _failure)
    described: dict[str, Any] = {
        "responses": FAILURES,
        "dependencies": [Depends(HTTPBearer(auto_error=False))],  # `Guard` does the checking.
        "openapi_extra": None if token else {"security": [{}]},  # This makes the token optional.
    }

    def answer(method: Callable, request: schemas.Texts, always_list: bool = False) -> Response:
        texts = [request.inputs] if isinstance(request.inputs, str) else request.inputs
        fill = partial(batcher.answer, (method, request.parameters), texts)
        return SpooledReply(fill, is_list=always_list or texts is request.inputs)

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

    return app


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        if isinstance(error.body, bytes):  # FastAPI did not take it for JSON.
            reason = "the header Content-Type must be application/json"
        elif cause := first.get("ctx", {}).get("error"):
            is_ours = isinstance(cause, InputError)
            reason = str(cause) if is_ours else f"{reason}: {cause}"
        return reply({"error": reason}, 422)
    if isinstance(error, HTTPException):  # FastAPI gives 400 for a body that is not even text.
        status = 422 if error.status_code == 400 else error.status_code
        is_shared = status == 405 and request.url.path == "/"  # Starlette names one route's method.
        headers = {"Allow": "GET, POST"} if is_shared else error.headers
        return reply({"error": error.detail}, status, headers)
    if isinstance(error, InputError):
        return reply({"error": str(error)}, 422)
    return reply({"error": str(error)}, 503, {"Retry-After": "1"})
