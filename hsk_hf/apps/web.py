"""What `hsk serve` and `hsk label` share: listening, the limits on a POST, and replies in JSON."""

import asyncio
import hmac
import itertools
import json
import logging
import signal
import socket
from collections.abc import Awaitable, Callable, Mapping
from tempfile import SpooledTemporaryFile

import uvicorn
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hsk_hf.errors import InputError
from hsk_hf.io.writers.tables import escape_controls, to_json

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 << 20
# The most for all bodies in hand. A small one is always read, so large ones cannot shut it out.
MAX_HELD_BYTES, SMALL_BODY_BYTES = 8 << 20, 16 << 10
# The most for a whole body, or for a piece of a reply; and for a pause within a body.
BODY_SECONDS, PAUSE_SECONDS = 60, 10
GRACE_SECONDS = 120
PIECE_BYTES = 64 << 10


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms.
    return listener


def run_app(app: ASGIApp, listener: socket.socket, path: str = "") -> None:
    """Print the address, answer until SIGTERM or Ctrl-C, and finish the requests in hand."""
    address, port = listener.getsockname()[:2]
    host = f"[{address}]" if ":" in address else address
    logger.info("listening on http://%s:%d%s", host, port, path)
    # After it has shut down, uvicorn raises the signal again for the handler that it found.
    signal.signal(signal.SIGTERM, lambda *_: None)
    settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
    uvicorn.Server(settings).run([listener])


class Guard:
    """Checks a POST's token, reads its body within the limits, and cancels it on a hang-up."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token, self._held = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        pieces: list[bytes] = []
        try:
            self._check_token(headers.get("authorization", ""))
            await self._read(pieces, int(headers.get("content-length", 0)), receive)
            await self._answer(pieces, scope, receive, send)
        except HTTPException as error:
            refusal = reply({"error": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, send)
        except ConnectionError:
            pass  # Nobody is left to tell.
        finally:
            self._drop(pieces)

    def _check_token(self, authorization: str) -> None:
        kind, _, given = authorization.partition(" ")
        if self._token and not (
            kind.lower() == "bearer"
            and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        ):
            reason = "this server needs its bearer token, in the header Authorization: Bearer TOKEN"
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})

    async def _read(self, pieces: list[bytes], announced: int, receive: Receive) -> None:
        size, more, fits = 0, True, True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more and max(announced, size) <= MAX_BODY_BYTES:
                    async with asyncio.timeout(PAUSE_SECONDS):
                        message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ConnectionError
                    pieces.append(message.pop("body", b""))
                    size, self._held = size + len(pieces[-1]), self._held + len(pieces[-1])
                    more = message.get("more_body", False)
                    fits = fits and (size <= SMALL_BODY_BYTES or self._held <= MAX_HELD_BYTES)
                    if not fits:  # Read on, since most clients read no reply until they have sent.
                        self._drop(pieces)
        except TimeoutError:
            reason = f"the body took over {BODY_SECONDS} s, or paused for over {PAUSE_SECONDS} s"
            raise HTTPException(408, reason, {"Connection": "close"}) from None
        if max(announced, size) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is past the limit of {MAX_BODY_BYTES:,} bytes")
        if not fits:
            reason = f"the bodies in hand are at their limit of {MAX_HELD_BYTES:,} bytes"
            raise HTTPException(503, reason, {"Retry-After": "1"})
        pieces[:] = [b"".join(pieces)]

    async def _answer(
        self, pieces: list[bytes], scope: Scope, receive: Receive, send: Send
    ) -> None:
        async def receive_again() -> Message:
            return {"type": "http.request", "body": pieces[0]}

        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(BODY_SECONDS):
                await send(message)

        async def cancel_on_hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            answering.cancel()

        answering = asyncio.ensure_future(self._app(scope, receive_again, send_in_time))
        watching = asyncio.create_task(cancel_on_hang_up())
        await asyncio.wait([answering])
        watching.cancel()
        if not answering.cancelled():
            answering.result()

    def _drop(self, pieces: list[bytes]) -> None:
        self._held -= sum(map(len, pieces))
        pieces.clear()


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


class SpooledReply(Response):
    """A JSON list, or its only item. `fill` gets the function that writes each item.

    A parse can be a hundred times as large as its text, so a long reply waits on disk.
    """

    def __init__(
        self, fill: Callable[[Callable[[object], None]], Awaitable[None]], is_list: bool
    ) -> None:
        super().__init__(media_type="application/json")
        self._fill, self._is_list, self._separator = fill, is_list, ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(PIECE_BYTES) as file:
            file.write(b"[" * self._is_list)
            await self._fill(lambda item: self._write(file, item))
            file.write(b"]" * self._is_list)
            self.headers["content-length"] = str(size := file.tell())
            file.seek(0)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while piece := file.read(PIECE_BYTES):
                more = file.tell() < size
                await send({"type": "http.response.body", "body": piece, "more_body": more})
                await asyncio.sleep(0)  # A fast reader never makes `send` wait.

    def _write(self, file: SpooledTemporaryFile, item: object) -> None:
        # Unlike `json.dumps`, this lets other threads run.
        pieces = json.JSONEncoder(ensure_ascii=False).iterencode(item)
        pieces, self._separator = itertools.chain([self._separator], pieces), ", "
        try:
            while text := "".join(itertools.islice(pieces, 10_000)):
                file.write(escape_controls(text).encode())
        except ValueError:
            if not file.closed:  # It is closed when its caller hangs up.
                raise
