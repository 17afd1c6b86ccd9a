"""The routes of `hsk label`. Only its own page, on this machine, can use them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, Response
from pydantic import BaseModel, Field

from hsk_hf.apps.label.choices import Refusal
from hsk_hf.apps.label.results import REPORT, Training, labelled_rows, sheet
from hsk_hf.apps.label.session import Session
from hsk_hf.apps.serve.guard import Guard
from hsk_hf.apps.serve.replies import reply
from hsk_hf.errors import HSKError, InputError
from hsk_hf.text.document import Document
from hsk_hf.text.names import Name

LOOPBACK = ("127.0.0.1", "localhost")
HEADERS = {
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
}

Action = Literal["next", "label", "skip", "undo", "add", "rename", "merge", "train"]


class Choice(BaseModel):
    """Rows count from 1. `shown` is the one that the tab shows now."""

    tab: Annotated[str, Field(max_length=100)]
    shown: int | None = None
    row: int = 0
    classes: list[int] = []
    name: Annotated[str, Field(max_length=1000)] = ""
    event: int = 0


def create_app(
    session: Session, documents: list[Document], training: Training, folder: Path, page: str
) -> FastAPI:
    app, choices = FastAPI(openapi_url=None), session.choices
    app.add_middleware(Guard, token=None)
    for kind in (RequestValidationError, HSKError, OSError):
        app.add_exception_handler(kind, _failure)

    @app.middleware("http")
    async def only_own_page(request: Request, call_next: Any) -> Response:
        """Another site can send requests here, and can point a name of its own at this address."""
        host = request.headers.get("host", "")
        is_own = request.headers.get("origin", f"http://{host}") == f"http://{host}"
        is_json = request.headers.get("content-type", "").startswith("application/json")
        if (
            host.partition(":")[0] not in LOOPBACK
            or not is_own
            or (request.method == "POST" and not is_json)
        ):
            return reply({"error": "only the page of hsk label may call this"}, 403)
        response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def labelling_page() -> Response:
        return HTMLResponse(page)

    @app.get("/state")
    def state() -> Response:
        with session.lock:
            return reply(session.state() | {"job": training.state()})

    @app.get("/sheet.xlsx")
    def labelled_sheet() -> Response:
        with session.lock:
            rows, names = (
                labelled_rows(documents, choices),
                [x.label for x in choices.classes.values()],
            )
        headers = {"Content-Disposition": 'attachment; filename="labels.xlsx"'}
        return Response(sheet(rows, names), headers=headers, media_type="application/octet-stream")

    @app.get(f"/{REPORT}")
    def report() -> Response:
        path = folder / REPORT
        return (
            FileResponse(path) if path.exists() else reply({"error": "train the model first"}, 404)
        )

    @app.post("/{action}")
    def act(action: Action, choice: Choice) -> Response:
        with session.lock:
            event, row = None, None if choice.shown is None else choice.shown - 1
            if action == "train":
                training.start(labelled_rows(documents, choices), choices)
            elif action == "undo":
                undone = choices.undo(choice.event)
                row = row if undone is None else undone
            elif action in ("label", "skip"):
                event, row = _label(session, choice, action == "skip"), None
            elif action != "next":
                event = _change_class(session, action, choice)
            session.learn()
            found = session.state() | {
                "job": training.state(),
                "row": session.show(choice.tab, row),
            }
        return reply(found | ({} if event is None else {"event": event}))

    return app


def _label(session: Session, choice: Choice, skips: bool) -> int:
    if not 0 <= (row := choice.row - 1) < len(session.texts) or skips == bool(choice.classes):
        raise InputError("the row or its classes are missing")
    return session.choices.label({row: choice.classes}, session.was_random(choice.tab, row))


def _change_class(session: Session, action: str, choice: Choice) -> int:
    choices, (first, second, *_) = session.choices, [*choice.classes, 0, 0]
    if action == "merge":
        return choices.merge(first, second)
    try:
        name = Name.of(choice.name)
    except InputError as error:
        raise Refusal("badName") from error
    return choices.add_class(name) if action == "add" else choices.rename(first, name)


async def _failure(request: Request, error: Exception) -> Response:
    said = "the request is malformed" if isinstance(error, RequestValidationError) else str(error)
    return reply({"error": said}, 507 if isinstance(error, OSError) else 422)
