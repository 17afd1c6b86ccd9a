"""The routes."""

import time
from functools import partial
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from hsk_hf import __version__
from hsk_hf.apps.serve import schemas
from hsk_hf.apps.serve.answers import Models
from hsk_hf.apps.serve.batching import Batcher, QueueFullError
from hsk_hf.apps.serve.guard import Guard
from hsk_hf.apps.serve.replies import SpooledReply, reply
from hsk_hf.errors import AnalyzerError, InputError

FAILURES: Any = {
    status: {"model": schemas.Failure, "description": meaning}
    for status, meaning in {
        401: "The bearer token is missing or wrong.",
        408: "The body came too slowly.",
        413: "The body is too large.",
        422: "The body is malformed.",
        503: "The server is full, or the analyser keeps failing.",
    }.items()
}


def create_app(models: Models, batcher: Batcher, token: str | None, page: str) -> FastAPI:
    # FastAPI's own documentation pages would load their scripts from another site.
    app = FastAPI(title="hsk-hf", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    for kind in (RequestValidationError, HTTPException, InputError, AnalyzerError, QueueFullError):
        app.add_exception_handler(kind, _failure)
    described: Any = {
        "responses": FAILURES,
        "dependencies": [Depends(HTTPBearer(auto_error=False))],  # `Guard` does the checking.
        "openapi_extra": None if token else {"security": [{}]},  # This makes the token optional.
    }

    def answer(request: schemas.Texts, *job: Any) -> Response:
        is_list = isinstance(request.inputs, list)
        return SpooledReply(partial(batcher.answer, job, request.texts), is_list)

    @app.post("/", response_model=list[list[schemas.LabelScore]], **described)
    async def labels(request: schemas.LabelRequest) -> Response:
        """For each text, its labels with their scores, the highest first."""
        parameters = request.parameters or schemas.LabelParameters()
        job = models.labels, parameters.function_to_apply, parameters.top_k
        return SpooledReply(partial(batcher.answer, job, request.texts), is_list=True)

    @app.post("/phrases", response_model=schemas.Answer | list[schemas.Answer], **described)
    async def phrases(request: schemas.PhraseRequest) -> Response:
        """The answers of the `phrase-structure` pipeline."""
        parameters = request.parameters or schemas.PhraseParameters()
        return answer(request, models.phrases, parameters.evidence_share)

    @app.post("/parse", response_model=schemas.Parse | list[schemas.Parse], **described)
    async def parses(request: schemas.ParseRequest) -> Response:
        """The answers of the `sentence-structure` pipeline."""
        parameters = request.parameters or schemas.ParseParameters()
        return answer(request, models.parses, parameters.scheme, parameters.presegmented)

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
        said = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        if isinstance(error.body, bytes):  # FastAPI did not take it for JSON.
            said = "the header Content-Type must be application/json"
        elif cause := first.get("ctx", {}).get("error"):
            is_ours = isinstance(cause, InputError)
            said = str(cause) if is_ours else f"{said}: {cause}"
        return reply({"error": said}, 422)
    if isinstance(error, HTTPException):  # FastAPI gives 400 for a body that is not even text.
        status = 422 if error.status_code == 400 else error.status_code
        is_shared = status == 405 and request.url.path == "/"  # Starlette names one route's method.
        headers = {"Allow": "GET, POST"} if is_shared else error.headers
        return reply({"error": error.detail}, status, headers)
    if isinstance(error, InputError):
        return reply({"error": str(error)}, 422)
    return reply({"error": str(error)}, 503, {"Retry-After": "1"})
