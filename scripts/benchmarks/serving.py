"""The server under load on loopback, against the command on the same texts."""

import argparse
import asyncio
import json
import os
import subprocess
import time
from collections.abc import Iterator

from scripts.benchmarks.processes import HSK, launch, sample
from scripts.runs import Figures

CALLERS = 32


def server(arguments: argparse.Namespace) -> Figures:
    """Neither counts its start. The callers share the cores with the server."""
    texts, source = sample(arguments)["headlines"], arguments.out / "rows.txt"
    seconds = []
    for rows in (texts[:1], texts):
        source.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
        command = HSK, "predict", "--input", source, "--format", "jsonl", "--output", os.devnull
        seconds.append(launch(*command).seconds)
    with subprocess.Popen(
        [HSK, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            port = int(next(iter(process.stderr or ())).rpartition(":")[2])
            began = time.perf_counter()
            asyncio.run(_load(port, iter(texts)))
            served = time.perf_counter() - began
        finally:
            process.terminate()
    return {
        "hsk predict": len(texts) / (seconds[1] - seconds[0]),
        f"hsk serve, {CALLERS} callers": len(texts) / served,
    }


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
