"""Replies in JSON. A parse can be a hundred times as large as its text, so it waits on disk."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable
from tempfile import SpooledTemporaryFile
from typing import Any

from starlette.responses import Response

from hsk_hf.io.writers.json_lines import escape_controls, to_json

PIECE_BYTES = 64 << 10


def reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


class SpooledReply(Response):
    """A JSON list, or its only item. `fill` gets the function that writes each item."""

    def __init__(self, fill: Callable[[Any], Awaitable[None]], is_list: bool) -> None:
        super().__init__(media_type="application/json")
        self._fill, self._is_list, self._separator = fill, is_list, ""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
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

    def _write(self, file: SpooledTemporaryFile, item: Any) -> None:
        # Unlike `json.dumps`, this lets other threads run.
        pieces = json.JSONEncoder(ensure_ascii=False).iterencode(item)
        pieces, self._separator = itertools.chain([self._separator], pieces), ", "
        try:
            while text := "".join(itertools.islice(pieces, 10_000)):
                file.write(escape_controls(text).encode())
        except ValueError:
            if not file.closed:  # It is closed when its caller hangs up.
                raise
