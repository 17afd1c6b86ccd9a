"""The HTTP server of `hsk serve`, with the `serve` extra."""

import ipaddress
import logging
import math
import os
import signal
import socket
from typing import Any

import uvicorn

from hsk_hf.apps.serve.answers import Models
from hsk_hf.apps.serve.app import create_app
from hsk_hf.apps.serve.batching import Batcher
from hsk_hf.apps.serve.process import tune_process
from hsk_hf.errors import InputError

logger = logging.getLogger(__name__)

GRACE_SECONDS = 120


def serve(
    classifier: tuple[Any, Any],
    parser: Any,
    host: str,
    port: int,
    token: str | None,
    queue: int,
    page: str,
) -> None:
    """Answer until SIGTERM or Ctrl-C, and then finish the requests in hand."""
    models = Models(classifier, parser)
    # So that no caller waits for an analyser to start.
    models.phrases(["준비"], None)
    models.parses(["준비"], None, presegmented=False)
    batcher = Batcher(lambda job, texts: job[0](texts, *job[1:]), queue)
    app = create_app(models, batcher, token, page)
    tune_process()
    listener = listen(host, port)
    if not token and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        logger.warning("anyone who can reach %s can use this server; set --token", host)
    run_app(app, listener)
    if batcher.deadline < math.inf:  # Python would wait for a batch that nobody wants, or hangs.
        os._exit(0)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms.
    return listener


def run_app(app: Any, listener: socket.socket) -> None:
    address, port = listener.getsockname()[:2]
    logger.info("listening on http://%s:%d", f"[{address}]" if ":" in address else address, port)
    # After it has shut down, uvicorn raises the signal again for the handler that it found.
    signal.signal(signal.SIGTERM, lambda *_: None)
    settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
    uvicorn.Server(settings).run([listener])
