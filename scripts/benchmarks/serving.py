"""The server under load on loopback, against the command on the same texts."""

import argparse
import asyncio
import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil

from hsk_hf.apps.web import MAX_BODY_BYTES, MAX_HELD_BYTES
from hsk_hf.text.words import MAX_TEXT_LENGTH
from scripts.benchmarks.processes import (
    FOLDER,
    HSK,
    environment,
    launch,
    texts_of,
    versions,
    write_rows,
)
from scripts.runs import Figures

CALLERS, STALLED_UPLOADS, UPLOAD_SECONDS = 32, 300, 0.5
ROWS, WARM_UP_ROWS = 20_000, 200
ROUTES = ("/", "/phrases", "/parse")


def server(arguments: argparse.Namespace) -> Figures:
    """Neither counts its start. The callers share the cores with the server."""
    seconds, output = [], ("--format", "jsonl", "--output", os.devnull)
    for count in (1, ROWS):
        source = write_rows(arguments, count)
        seconds.append(launch(*HSK, "predict", "--input", source, *output).seconds)
    figures, rows = (
        {"hsk predict": ROWS / (seconds[1] - seconds[0])},
        source.read_text("utf-8").split("\n")[:ROWS],
    )
    for version, release in versions(arguments).items():
        texts = rows[: ROWS // 5] if release else rows
        with _serving(release) as (_, port):
            asyncio.run(_load(port, iter(rows[-WARM_UP_ROWS:])))
            began = time.perf_counter()
            asyncio.run(_load(port, iter(texts)))
            name = f"hsk serve, {CALLERS} callers" + (version and f", HS-K{version}")
            figures[name] = len(texts) / (time.perf_counter() - began)
    return figures


def overload(arguments: argparse.Namespace) -> Figures:
    """The longest wait of a one-word request, and the peak memory, under the largest requests."""
    prose = " ".join(texts_of(arguments, "petitions", "train")).encode()[:1_950_000]
    text = prose.decode(errors="ignore")
    texts = [text[at : at + MAX_TEXT_LENGTH] for at in range(0, len(text), MAX_TEXT_LENGTH)]
    # No text has more words or more phrases than this one.
    lines = "\n".join(random.Random(0).choices("가나다했갔", k=MAX_TEXT_LENGTH // 2))
    figures = {f"2 MB of prose to `{route}`": _beside([(route, texts)], []) for route in ROUTES[1:]}
    # Python stores a text that has an emoji in four bytes a character.
    ballast = [("/", ["😀".ljust(MAX_TEXT_LENGTH)] * 8)] * (MAX_HELD_BYTES // MAX_BODY_BYTES - 2)
    medium = [("/phrases", [text[at : at + 15_000]]) for at in range(0, 180_000, 15_000)]
    for name, long in (("prose", texts[:3]), ("one-syllable lines", [lines] * 3)):
        requests = [(route, [one]) for route, one in zip(ROUTES, long, strict=True)]
        figures[f"Full, with {name}"] = _beside(requests, ballast + medium)
    return figures


def _beside(requests: list[tuple[str, list[str]]], others: list[tuple[str, list[str]]]) -> Figures:
    """Until `requests` are answered. With `others`, stalled uploads take what room is left."""
    with _serving() as (process, port), ThreadPoolExecutor(len(requests)) as pool:
        replies = [pool.submit(_read, _send(port, *request)) for request in requests]
        time.sleep(UPLOAD_SECONDS)  # Or the others could take the room that these bodies need.
        held = [_send(port, *request) for request in others]
        for _ in range(STALLED_UPLOADS if others else 0):
            held.append(stalled := HTTPConnection("127.0.0.1", port))
            stalled.request("POST", "/", bytes(2_000_000), {"Content-Length": "2000001"})
        waits = []
        while not all(reply.done() for reply in replies):
            began = time.perf_counter()
            _read(_send(port, requests[0][0], ["비"]))
            waits.append(time.perf_counter() - began)
            time.sleep(0.1)
        for reply in replies:
            reply.result()
        # A forked process shares most of its memory with the server.
        peak = _peak_mb(process) + sum(x.memory_full_info().uss for x in process.children()) / 1e6
        for connection in held:
            connection.close()
    return {"wait_seconds": max(waits), "peak_mb": peak}


def _peak_mb(process: psutil.Process) -> float:
    """The kernel's own record, since sampling would miss a short peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _send(port: int, route: str, texts: list[str]) -> HTTPConnection:
    connection = HTTPConnection("127.0.0.1", port)
    body = json.dumps({"inputs": texts}, ensure_ascii=False).encode()
    connection.request("POST", route, body, {"Content-Type": "application/json"})
    return connection


def _read(connection: HTTPConnection) -> None:
    with connection.getresponse() as reply:
        if reply.status != 200:
            raise SystemExit(f"the server answered {reply.read()!r}")
        reply.read()
    connection.close()


@contextmanager
def _serving(release: Path | None = None) -> Iterator[tuple[psutil.Popen, int]]:
    command, settings = [*HSK, "serve", "--port", "0"], {"cwd": FOLDER, "env": environment(release)}
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, **settings) as process:
        try:
            yield process, int(process.stderr.readline().rpartition(":")[2])
        finally:
            process.terminate()


async def _load(port: int, texts: Iterator[str]) -> None:
    await asyncio.gather(*(_call(port, texts) for _ in range(CALLERS)))


async def _call(port: int, texts: Iterator[str]) -> None:
    """A bare client, since a full one would cost as much as the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for text in texts:
        body = json.dumps({"inputs": text})
        head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"POST /phrases HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        reply = await reader.readuntil(b"\r\n\r\n")
        if not reply.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"the server answered {reply!r}")
        await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
    writer.close()
