"""What `hsk serve` and `hsk label` share: listening, the limits on a POST, and replies in JSON."""

import asyncio
import hmac
import logging
import signal
import socket
from collections.abc import Mapping

import uvicorn
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hsk_hf.errors import InputError
from hsk_hf.io.writers.tables import to_json

logger = logging.getLogger(__name__)

MAX_HEAD_BYTES, MAX_BODY_BYTES = 64 << 10, 2 << 20
# The most for all bodies in hand. A small one is always read, so large ones cannot shut it out.
MAX_HELD_BYTES, SMALL_BODY_BYTES = 8 << 20, 16 << 10
# The most for a whole body, or for a piece of a reply; and for a pause within a body.
BODY_SECONDS, PAUSE_SECONDS = 60, 10
GRACE_SECONDS = 120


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
    settings = uvicorn.Config(
        app, http=_Protocol, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS
    )
    uvicorn.Server(settings).run([listener])


class _Protocol(HttpToolsProtocol):
    """Uvicorn's quickest protocol, which by itself would read headers without end."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the headers are past the limit of {MAX_HEAD_BYTES:,} bytes")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


class Guard:
    """Checks a POST's token, reads its body within the limits, and cancels it on a hang-up."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token, self._held = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        pieces: list[bytes] = []

        async def receive_again() -> Message:
            return {"type": "http.request", "body": b"".join(pieces)}

        async def stop_on_hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            limit.reschedule(0)

        async def send_in_time(message: Message) -> None:
            watching.cancel()  # From here on, a hang-up makes `send` return at once.
            limit.reschedule(time() + BODY_SECONDS)
            await send(message)

        time = asyncio.get_running_loop().time
        try:
            self._check_token(headers.get(b"authorization", b""))
            await self._read(pieces, int(headers.get(b"content-length", 0)), receive)
            async with asyncio.timeout(None) as limit:
                watching = asyncio.create_task(stop_on_hang_up())
                try:
                    await self._app(scope, receive_again, send_in_time)
                finally:
                    watching.cancel()
        except HTTPException as error:
            refusal = reply({"error": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, send)
        except (ConnectionError, TimeoutError):
            pass  # Nobody is left to tell.
        finally:
            self._drop(pieces)

    def _check_token(self, authorization: bytes) -> None:
        kind, _, given = authorization.partition(b" ")
        if self._token and not (
            kind.lower() == b"bearer" and hmac.compare_digest(given, self._token.encode())
        ):
            reason = "this server needs its bearer token, in the header Authorization: Bearer TOKEN"
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})

    async def _read(self, pieces: list[bytes], announced: int, receive: Receive) -> None:
        time = asyncio.get_running_loop().time
        size, more, fits, end = 0, True, True, time() + BODY_SECONDS
        try:
            while more and max(announced, size) <= MAX_BODY_BYTES:
                async with asyncio.timeout_at(min(time() + PAUSE_SECONDS, end)):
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

    def _drop(self, pieces: list[bytes]) -> None:
        self._held -= sum(map(len, pieces))
        pieces.clear()


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")
