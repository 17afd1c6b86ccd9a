"""What every request must pass before its body is parsed."""

import hmac
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response

from hsk_hf.writers.json_lines import to_json

MAX_BODY_BYTES = 2 << 20


def reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


class Guard:
    """A POST needs the token, if there is one, and a body within the limit."""

    def __init__(self, app: Any, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        headers, body = Headers(scope=scope), bytearray()
        if not self._admits(headers.get("authorization", "")):
            said = {"error": "this server needs its bearer token"}
            return await reply(said, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        announced, more = int(headers.get("content-length", 0)), True
        while more and max(announced, len(body)) <= MAX_BODY_BYTES:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if max(announced, len(body)) > MAX_BODY_BYTES:
            said = {"error": f"the body is past the limit of {MAX_BODY_BYTES:,} bytes"}
            return await reply(said, 413)(scope, receive, send)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Any:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

    def _admits(self, authorization: str) -> bool:
        kind, _, given = authorization.partition(" ")
        return not self._token or (
            kind.lower() == "bearer"
            and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        )
