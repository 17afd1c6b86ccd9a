"""The server of `hsk label`. It listens on this machine alone, and needs its token everywhere."""

import hmac
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, Response
from pydantic import BaseModel, Field
from starlette.middleware.base import RequestResponseEndpoint

from hsk_hf.apps.label.choices import Choices, Refusal
from hsk_hf.apps.label.journal import FILE
from hsk_hf.apps.label.session import REPORT, Session, Training
from hsk_hf.apps.label.sheets import download, take_over
from hsk_hf.apps.web import Guard, listen, reply, run_app
from hsk_hf.errors import HSKError, InputError
from hsk_hf.io.files import locked, unused_folder, user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.labels import Name
from hsk_hf.io.page import page_text
from hsk_hf.io.table import cell_of
from hsk_hf.io.writers.tables import out_of_the_way
from hsk_hf.options import ReadOptions
from hsk_hf.text.document import Document
from hsk_hf.text.words import copy_groups

MIN_TEXTS = 10
LOOPBACK = ("127.0.0.1", "localhost")
HEADERS = {
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}

Action = Literal["next", "label", "skip", "undo", "add", "rename", "merge", "train"]


class Act(BaseModel):
    """The body of a POST. Rows count from 1."""

    tab: Annotated[str, Field(max_length=100)]
    request: Annotated[str, Field(max_length=100)] = ""  # A request sent again keeps this id.
    shown: int | None = None  # The row that the tab shows.
    row: int = 0
    classes: list[int] = []
    name: Annotated[str, Field(max_length=1000)] = ""
    event: int = 0


def label(
    source: str,
    documents: Sequence[Document],
    options: ReadOptions,
    *,
    out: str,
    names: Sequence[Name],
    by: Sequence[str],
    language: str,
    port: int,
) -> None:
    """Serve the labelling page for the rows of `source`, until SIGTERM or Ctrl-C."""
    if max(copy_groups(["", *(document.text for document in documents)])) < MIN_TEXTS:
        raise InputError(f"too few rows: labelling needs {MIN_TEXTS} different texts")
    columns = [find_heading(source, list(documents[0].other_cells), name, "--by") for name in by]
    cells = {name: [cell_of(document.cells, name) for document in documents] for name in columns}
    folder, title = user_path(out), user_path(source).name
    if not (folder / FILE).exists():
        unused_folder(out)
    with (
        listen("127.0.0.1", port) as listener,
        locked(folder, f"{folder} is open in another hsk label"),
    ):
        choices = Choices(folder, documents)
        take_over(choices, source, documents, options, names)
        training = Training(folder, title, language, out_of_the_way(cells, ("text", "label")))
        page = page_text(Path(__file__).with_name("label.js"), {}, title, language)
        # A new token for each run also shuts out the tabs of any earlier job on this port. So it
        # is never put in a cookie, which all tabs would share.
        token = secrets.token_hex(24)
        app = create_app(Session(choices), documents, training, page, token)
        try:
            run_app(app, listener, f"/?token={token}")
        finally:
            training.stop()


def create_app(
    session: Session, documents: Sequence[Document], training: Training, page: str, token: str
) -> FastAPI:
    app, choices = FastAPI(openapi_url=None), session.choices
    last_requests: dict[str, tuple[str, int | None, int | None]] = {}  # With its event and row.
    app.add_middleware(Guard, token=None)
    for kind in (RequestValidationError, HSKError, OSError):
        app.add_exception_handler(kind, _failure)

    @app.middleware("http")
    async def only_our_page(request: Request, call_next: RequestResponseEndpoint) -> Response:
        if not _is_from_our_page(request, token):
            return reply({"error": "open the address that hsk label printed, with its token"}, 403)
        response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def labelling_page() -> Response:
        return HTMLResponse(page)

    @app.get("/state")
    def state() -> Response:
        with session.lock:
            return reply(session.progress() | {"job": training.progress()})

    @app.get("/sheet.xlsx")
    def sheet() -> Response:
        with session.lock:
            content = download(choices, documents)
        headers = {"Content-Disposition": 'attachment; filename="labels.xlsx"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    @app.get(f"/{REPORT}")
    def report() -> Response:
        if training.report.exists():
            return FileResponse(training.report)
        return reply({"error": "train the model first"}, 404)

    @app.post("/{action}")
    def perform(action: Action, act: Act) -> Response:
        with session.lock:
            request, event, row = last_requests.get(act.tab, ("", None, None))
            if not act.request or act.request != request:
                event, row = _perform(session, training, action, act)
                last_requests[act.tab] = act.request, event, row
                session.learn()
            view = session.progress() | {"job": training.progress(), "event": event}
            view |= {"row": session.show(act.tab, row), "undoable": choices.last_act(act.tab)}
        return reply(view)

    return app


def _is_from_our_page(request: Request, token: str) -> bool:
    """Any user of the machine, and any site that its browser opens, can send requests here."""
    host, given = request.headers.get("host", ""), request.query_params.get("token", "")
    is_json = request.headers.get("content-type", "").startswith("application/json")
    return (
        hmac.compare_digest(given.encode(), token.encode())
        and host.partition(":")[0] in LOOPBACK
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and (request.method != "POST" or is_json)
    )


def _perform(
    session: Session, training: Training, action: Action, act: Act
) -> tuple[int | None, int | None]:
    """Return the event that records the act, and the row to show. None stands for the next row."""
    choices, shown = session.choices, None if act.shown is None else act.shown - 1
    first, second, *_ = *act.classes, 0, 0
    match action:
        case "label" | "skip":
            row = act.row - 1
            if not 0 <= row < len(choices.texts) or (action == "skip") == bool(act.classes):
                raise InputError("the row or its classes are missing")
            return choices.label(row, act.classes, act.tab, session.was_random(act.tab, row)), None
        case "add":
            return choices.add_class(_name(act), act.tab), shown
        case "rename":
            return choices.rename(first, _name(act), act.tab), shown
        case "merge":
            return choices.merge(first, second, act.tab), shown
        case "undo":
            unlabelled = choices.undo(act.event, act.tab)
            return None, shown if unlabelled is None else unlabelled
        case "train":
            training.start(choices)
    return None, shown


def _name(act: Act) -> Name:
    try:
        return Name.of(act.name)
    except InputError as error:
        raise Refusal("badName") from error


async def _failure(request: Request, error: Exception) -> Response:
    is_malformed = isinstance(error, RequestValidationError)
    message = "the request is malformed" if is_malformed else str(error)
    return reply({"error": message}, 507 if isinstance(error, OSError) else 422)
