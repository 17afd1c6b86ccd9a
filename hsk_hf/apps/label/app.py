"""The server of `hsk label`. It listens on this machine alone, and needs its token everywhere."""

import contextlib
import hmac
import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, Response
from pydantic import BaseModel, Field
from starlette.middleware.base import RequestResponseEndpoint

from hsk_hf.apps.label import groups
from hsk_hf.apps.label.choices import BLANK, Choices, Refusal
from hsk_hf.apps.label.journal import FILE
from hsk_hf.apps.label.saving import REPORT, Saving
from hsk_hf.apps.label.session import Session
from hsk_hf.apps.label.sheets import download, take_over
from hsk_hf.apps.label.views import SCREENFUL, Filter, Views
from hsk_hf.apps.report.periods import groupings_of
from hsk_hf.apps.web import Guard, listen, reply, run_app
from hsk_hf.errors import HSKError, InputError
from hsk_hf.io.files import locked, unused_folder, user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.labels import Name, read_names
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
MAX_SPLIT_TEXTS = 2000

Action = Literal[
    "next", "label", "correct", "confirm", "undo", "redo",
    "add", "rename", "merge", "split", "drop", "train",
]  # fmt: skip


class Act(BaseModel):
    """The body of a POST. Rows count from 1."""

    tab: Annotated[str, Field(max_length=100)]
    request: Annotated[str, Field(max_length=100)] = ""  # A request sent again keeps this id.
    shown: int | None = None  # The row that the tab offers for labelling.
    labels: dict[int, list[int]] = {}  # The classes of each row. A row without any is skipped.
    classes: list[int] = []
    name: Annotated[str, Field(max_length=1000)] = ""
    event: int = 0


class Settings(NamedTuple):
    """The flags of `hsk label`."""

    out: str
    name: Sequence[str] = ()
    by: Sequence[str] = ()
    period: str | None = None
    date_order: str | None = None
    time_zone: str | None = None
    language: str = "ko"
    port: int = 8000


def label(
    source: str, documents: Sequence[Document], options: ReadOptions, settings: Settings
) -> None:
    """Serve the labelling page for the rows of `source`, until SIGTERM or Ctrl-C."""
    names = read_names(settings.name)
    if max(copy_groups(["", *(document.text for document in documents)])) < MIN_TEXTS:
        raise InputError(f"too few rows: labelling needs {MIN_TEXTS} different texts")
    headings = list(documents[0].other_cells)
    columns = [find_heading(source, headings, name, "--by") for name in settings.by]
    cells = {name: [cell_of(document.cells, name) for document in documents] for name in columns}
    # What the report would refuse is refused now, and not after an hour of labelling.
    groupings_of(cells, settings.date_order, settings.time_zone, period=settings.period)
    folder, title = user_path(settings.out), user_path(source).name
    flags = {"title": title, "language": settings.language, "period": settings.period}
    flags |= {"date-order": settings.date_order, "time-zone": settings.time_zone}
    if not (folder / FILE).exists():
        unused_folder(settings.out)
    with (
        listen("127.0.0.1", settings.port) as listener,
        locked(folder, f"{folder} is open in another hsk label"),
    ):
        choices = Choices(folder, documents)
        take_over(choices, source, documents, options, names)
        session, by = Session(choices), out_of_the_way(cells, ("text", "label"))
        saving = Saving(session, folder, by, [f"--{x}={flags[x]}" for x in flags if flags[x]])
        page = page_text(Path(__file__).with_name("label.js"), {}, title, settings.language)
        # A new token for each run also shuts out the tabs of any earlier job on this port. So it
        # is never put in a cookie, which all tabs would share.
        token = secrets.token_hex(24)
        session.start()
        with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C is the usual way to stop.
            run_app(
                create_app(session, documents, saving, page, token), listener, f"/?token={token}"
            )
        saving.stop()
        is_busy = session.lock.acquire() and (session.stage or saving.is_running)
    if is_busy:  # Python would abort under a thread that is inside torch. Every act is on disk.
        os._exit(0)


def create_app(
    session: Session, documents: Sequence[Document], saving: Saving, page: str, token: str
) -> FastAPI:
    app, choices, views = FastAPI(openapi_url=None), session.choices, Views(session)
    last_requests: dict[str, tuple[str, int | None]] = {}  # With the group that it led to.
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
    def state(tab: str = "", shown: int | None = None, with_row: bool = False) -> Response:
        with session.lock:
            group = None if shown is None else _group(choices, shown)
            session.lease(tab, group)
            view = views.progress(tab) | {"job": saving.progress()}
            return reply(view | {"row": views.row(group)} if with_row else view)

    @app.get("/rows")
    def rows(
        show: Filter = "all",
        search: Annotated[str, Query(max_length=1000)] = "",
        number: Annotated[int | None, Query(alias="class")] = None,
        page: Annotated[int, Query(ge=0)] = 0,
        row: Annotated[list[int] | None, Query(max_length=SCREENFUL)] = None,
    ) -> Response:
        with session.lock:
            if row:
                return reply({"rows": views.rows(_group(choices, x) for x in row)})
            return reply(views.listing(show, search, number, page))

    @app.get("/sheet.xlsx")
    def sheet() -> Response:
        with session.lock:
            content = download(choices, documents)
        headers = {"Content-Disposition": 'attachment; filename="labels.xlsx"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    @app.get(f"/{REPORT}")
    def report() -> Response:
        if saving.report.exists():
            return FileResponse(saving.report)
        return reply({"error": "save the model first"}, 404)

    @app.post("/{action}")
    def perform(action: Action, act: Act) -> Response:
        def is_new() -> bool:
            return not act.request or act.request != last_requests.get(act.tab, [""])[0]

        if action == "split" and is_new():  # This takes seconds, in which other tabs go on.
            members = _members(session, act)
            halves = groups.halves_of(members)
        with session.lock:
            if is_new():
                if action == "split":
                    groups.split(choices, act.classes[0], list(members), halves, act.tab)
                last_requests[act.tab] = act.request, _perform(choices, saving, action, act)
                if action != "next":
                    session.learn()
            group = last_requests[act.tab][1]
            group = session.next_group(act.tab) if group is None else group
            session.lease(act.tab, group)
            view = views.progress(act.tab) | {"job": saving.progress(), "row": views.row(group)}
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


def _perform(choices: Choices, saving: Saving, action: Action, act: Act) -> int | None:
    """Do the act, and return the group to show after it. None stands for the next one."""
    shown = None if act.shown is None else _group(choices, act.shown)
    labels = {row - 1: classes for row, classes in act.labels.items() if _group(choices, row)}
    first, second, *_ = *act.classes, 0, 0
    match action:
        case "label" | "correct" | "confirm" if not labels:
            raise InputError("the request names no row")
        case "correct":
            choices.label(labels, act.tab)
        case "label" | "confirm":
            # Neither a skip nor the model's guess replaces a label that another tab has given.
            is_free = {row: not choices.names_of(row) for row in labels}
            labels = {n: x for n, x in labels.items() if is_free[n] or (x and action == "label")}
            if labels:
                choices.label(labels, act.tab, screenful=action == "confirm")
        case "add":
            choices.add_class(_name(act), act.tab)
        case "rename":
            choices.rename(first, _name(act), act.tab)
        case "merge":
            choices.merge(first, second, act.tab)
        case "drop":
            choices.drop(first, act.tab)
        case "undo":
            choices.undo(act.event, act.tab)
            shown = next(filter(choices.is_open, choices.groups_of(act.event)), shown)
        case "redo":
            choices.redo(act.event, act.tab)
        case "train":
            saving.start()
    return shown if shown is not None and choices.is_open(shown) else None


def _group(choices: Choices, row: int) -> int:
    if not 0 < row <= len(choices.texts) or choices.groups[choices.texts[row - 1]] == BLANK:
        raise InputError(f"no text is in row {row}")
    return choices.groups[choices.texts[row - 1]]


def _members(session: Session, act: Act) -> dict[int, str]:
    """Return the texts that have the act's class, as their label or as the model's guess."""
    with session.lock:
        choices, labels = session.choices, session.choices.state.labels
        number = choices.state.current(next(iter(act.classes), 0))
        members = [x for x in choices.order if number in (labels.get(x) or session.guess(x))]
        members = [x for at, x in enumerate(members) if at < MAX_SPLIT_TEXTS or x in labels]
    return {group: choices.text_of(group) for group in members}


def _name(act: Act) -> Name:
    try:
        return Name.of(act.name)
    except InputError as error:
        raise Refusal("badName") from error


async def _failure(request: Request, error: Exception) -> Response:
    is_malformed = isinstance(error, RequestValidationError)
    message = "the request is malformed" if is_malformed else str(error)
    return reply({"error": message}, 507 if isinstance(error, OSError) else 422)
