"""The routes."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from starlette.exceptions import HTTPException

from hsk_hf import __version__
from hsk_hf.document import Document
from hsk_hf.errors import AnalyzerError, InputError
from hsk_hf.inference import classify, parse
from hsk_hf.serving import schemas
from hsk_hf.serving.batching import Batcher, QueueFullError
from hsk_hf.serving.guard import Guard, reply

FAILURES: Any = {
    status: {"model": schemas.Failure, "description": meaning}
    for status, meaning in {
        401: "The bearer token is missing or wrong.",
        413: "The body is too large.",
        422: "The body is malformed.",
        503: "The queue is full, or the analyser keeps failing.",
    }.items()
}
Answers = dict[str, Any] | list[dict[str, Any]]


def create_app(classifier: tuple[Any, Any], parser: Any, token: str | None, queue: int) -> FastAPI:
    def work(job: tuple, texts: list[str]) -> list[Document]:
        kind, *options = job
        if kind == "parse":
            return list(parse(parser, texts, *options))
        return list(classify(*classifier, texts, None, *options))

    work(("classify", None), ["준비"])  # So that no caller waits for the analyser to start.
    batcher = Batcher(work, queue)
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="hsk-hf", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    for kind in (RequestValidationError, HTTPException, InputError, AnalyzerError, QueueFullError):
        app.add_exception_handler(kind, _failure)

    async def answers(request: schemas.Texts, *job: Any) -> Response:
        found = [document.to_dict() for document in await batcher.answer(job, request.texts)]
        return reply(found[0] if isinstance(request.inputs, str) else found)

    @app.post("/", response_model=list[list[schemas.LabelScore]], responses=FAILURES)
    async def labels(request: schemas.LabelRequest) -> Response:
        """For each text, its labels with their scores, the highest first."""
        top_k = request.parameters.top_k if request.parameters else None
        found = await batcher.answer(("classify", None), request.texts)
        return reply([_ranked(document)[:top_k] for document in found])

    @app.post("/phrases", response_model=Answers, responses=FAILURES)
    async def phrases(request: schemas.PhraseRequest) -> Response:
        """The answers of the `phrase-structure` pipeline."""
        parameters = request.parameters or schemas.PhraseParameters()
        return await answers(request, "classify", parameters.evidence_share)

    @app.post("/parse", response_model=Answers, responses=FAILURES)
    async def parses(request: schemas.ParseRequest) -> Response:
        """The answers of the `sentence-structure` pipeline."""
        parameters = request.parameters or schemas.ParseParameters()
        return await answers(request, "parse", parameters.scheme, parameters.presegmented)

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        return {"status": "ok", "waiting": len(batcher)}

    @app.get("/", response_class=HTMLResponse)
    async def page() -> str:
        """A page on which to try a text."""
        return (files("hsk_hf.serving") / "try.html").read_text(encoding="utf-8")

    return app


def _ranked(document: Document) -> list[dict[str, Any]]:
    scores = document.scores if document.value is None else {"value": document.value}
    ranked = sorted(scores.items(), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in ranked]


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return reply({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)
    if isinstance(error, HTTPException):  # FastAPI gives 400 for a body that is not even text.
        status = 422 if error.status_code == 400 else error.status_code
        return reply({"error": error.detail}, status, error.headers)
    if isinstance(error, InputError):
        return reply({"error": str(error)}, 422)
    return reply({"error": str(error) or "the queue is full"}, 503, {"Retry-After": "1"})
