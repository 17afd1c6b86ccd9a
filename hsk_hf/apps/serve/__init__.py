"""The HTTP server of `hsk serve`, and the listening that `hsk label` shares with it."""

import logging
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from hsk_hf.errors import InputError

logger = logging.getLogger(__name__)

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
    settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
    uvicorn.Server(settings).run([listener])
