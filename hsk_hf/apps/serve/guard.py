"""What every POST must keep to: the token, and the limits on its size and its time."""

import asyncio
import hmac
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from hsk_hf.apps.serve.replies import reply

MAX_BODY_BYTES = 2 << 20
# The most for all bodies in hand. A small one is always read, so large ones cannot shut it out.
MAX_HELD_BYTES, SMALL_BODY_BYTES = 8 << 20, 16 << 10
# The most for a whole body, or for a piece of a reply; and for a pause within a body.
BODY_SECONDS, PAUSE_SECONDS = 60, 10


class Guard:
    """Reads a POST's body within the limits, and cancels the request if its caller hangs up."""

    def __init__(self, app: Any, token: str | None) -> None:
        self._app, self._token, self._held = app, token, 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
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
            said = "this server needs its bearer token, in the header Authorization: Bearer TOKEN"
            raise HTTPException(401, said, {"WWW-Authenticate": "Bearer"})

    async def _read(self, pieces: list[bytes], announced: int, receive: Any) -> None:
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
            said = f"the body took over {BODY_SECONDS} s, or paused for over {PAUSE_SECONDS} s"
            raise HTTPException(408, said, {"Connection": "close"}) from None
        if max(announced, size) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is past the limit of {MAX_BODY_BYTES:,} bytes")
        if not fits:
            said = f"the bodies in hand are at their limit of {MAX_HELD_BYTES:,} bytes"
            raise HTTPException(503, said, {"Retry-After": "1"})
        pieces[:] = [b"".join(pieces)]

    async def _answer(self, pieces: list[bytes], scope: Any, receive: Any, send: Any) -> None:
        async def receive_again() -> Any:
            return {"type": "http.request", "body": pieces[0]}

        async def send_in_time(message: Any) -> None:
            async with asyncio.timeout(BODY_SECONDS):
                await send(message)

        async def cancel_on_hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            answering.cancel()

        answering = asyncio.create_task(self._app(scope, receive_again, send_in_time))
        watching = asyncio.create_task(cancel_on_hang_up())
        await asyncio.wait([answering])
        watching.cancel()
        if not answering.cancelled():
            answering.result()

    def _drop(self, pieces: list[bytes]) -> None:
        self._held -= sum(map(len, pieces))
        pieces.clear()
