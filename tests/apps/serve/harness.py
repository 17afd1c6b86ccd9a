"""`hsk serve` as a real process on loopback."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from tests.helpers import HSK, ROOT

TOKEN = "for-this-test"
HEADERS = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
TINY, TINY_PARSER = (ROOT / "tests" / "fixtures" / name for name in ("format-2", "format-2-parser"))


class Server(NamedTuple):
    process: subprocess.Popen
    url: str

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)

    def send(self, route, body=None, headers=HEADERS):
        """Gives the connection without waiting for the reply."""
        data = json.dumps(body, ensure_ascii=False).encode() if isinstance(body, dict) else body
        connection = self.connect()
        connection.request("GET" if body is None else "POST", route, data, headers)
        return connection

    def ask(self, *request):
        return reply_of(self.send(*request))

    def stall(self, sent):
        """Begins an upload, and stops one byte short."""
        return self.send("/", b" " * sent, HEADERS | {"Content-Length": sent + 1})

    def waiting(self):
        return self.ask("/health")[1]["waiting"]

    def children(self):
        return psutil.Process(self.process.pid).children()

    @contextlib.contextmanager
    def frozen(self):
        """Suspend Kkma or the forked processes, so a request lasts as long as the test wants."""
        workers = self.children()
        for worker in workers:
            worker.suspend()
        try:
            yield
        finally:
            for worker in workers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    worker.resume()


def reply_of(connection):
    with contextlib.closing(connection):
        reply = connection.getresponse()
        return reply.status, json.load(reply)


@contextlib.contextmanager
def serving(model, *options, limits=""):
    """`limits` is code that shortens the times, which a test cannot wait for."""
    imports = "from hsk_hf import __main__ as m; from hsk_hf.apps import web"
    code = f"{imports}\nfrom hsk_hf.apps.serve import batching\n{limits}\nexit(m.main())"
    program = [sys.executable, "-c", code] if limits else [HSK]
    command = [*program, "serve", "--model", model, "--port", "0", "--token", TOKEN, *options]
    two_cores = os.environ | {"OMP_NUM_THREADS": "2"}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, encoding="utf-8", env=two_cores
    ) as process:
        try:
            yield Server(process, process.stderr.readline().split()[-1])
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
