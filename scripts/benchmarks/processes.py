"""Run a system in a fresh process with cold caches, and watch its time and memory."""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from scripts.runs import Figures, read

HSK = (sys.executable, "-m", "hsk_hf")
FOLDER = Path(__file__).parent  # Commands run here, where Python finds no package by accident.
ROOT = FOLDER.parents[1]
KINDS = {"headlines": ("ynat", 6000), "reviews": ("nsmc", 2000), "documents": ("petitions", 64)}
SINGLE_TEXTS = 300
VERSION = "0.3"  # What --release is a checkout of.
RELEASE = f"HS-K {VERSION}"
# Stock Kkma would hang or fail on such texts, so no system gets them.
HOSTILE = re.compile(r"[ㄱ-ㅣ]{5}|[가-힣ㄱ-ㅣ]{20}|(.)\1{4}|[^\x01-\uffff]")


class Finished(NamedTuple):
    first_line_seconds: float
    seconds: float
    peak_mb: float  # Resident, summed over the process and its children.
    output: str

    @property
    def cost(self) -> Figures:
        return {"seconds": self.seconds, "peak_mb": self.peak_mb}


def environment(release: Path | None = None) -> dict[str, str]:
    """Return variables that select this checkout's package or `release`'s, and limit no threads."""
    kept = {name: x for name, x in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return kept | {"PYTHONPATH": str(release or ROOT)}


def versions(arguments: argparse.Namespace) -> dict[str, Path | None]:
    """Return the checkouts to time, by what follows a system's name."""
    return {"": None} | ({f" {VERSION}": arguments.release} if arguments.release else {})


def launch(*command: Any, release: Path | None = None) -> Finished:
    """Run a command to its end."""
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        psutil.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            cwd=FOLDER,
            env=environment(release) | {"HSK_CACHE": cache},
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        peak = pool.submit(watch_memory, process)
        process.stdout.readline()
        first = time.perf_counter() - began
        output = process.stdout.read().decode()
        if process.wait():
            raise SystemExit(f"{command} failed")
        return Finished(first, time.perf_counter() - began, peak.result(), output)


def watch_memory(process: psutil.Popen) -> float:
    peak = 0
    while process.returncode is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    return peak / 1e6


def texts_of(arguments: argparse.Namespace, data_set: str, part: str = "test") -> list[str]:
    texts = read(arguments.data / data_set / f"{part}.tsv").texts
    return random.Random(0).sample(texts, len(texts))


def write_rows(arguments: argparse.Namespace, count: int) -> Path:
    """Write a file of so many headlines. Past 36,547 they repeat."""
    rows = itertools.islice(itertools.cycle(texts_of(arguments, "ynat", "train")), count)
    (file := arguments.out / "rows.txt").write_text("".join(f"{row}\n" for row in rows), "utf-8")
    return file


def run_system(
    system: str,
    model: Any,
    kinds: dict[str, list[str]],
    cores: str = "",
    release: Path | None = None,
    python: str = sys.executable,
) -> Figures:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as source:
        print(json.dumps(kinds), file=source, flush=True)
        command = python, FOLDER / "systems.py", system, model, source.name
        done = launch(*(("taskset", "-c", cores) if cores else ()), *command, release=release)
    return json.loads(done.output) | {
        "start_seconds": done.first_line_seconds,
        "peak_mb": done.peak_mb,
    }


def sample(arguments: argparse.Namespace, share: int = 1) -> dict[str, list[str]]:
    """Return texts by kind, or one in `share` of them. None comes twice, so no cache can help."""
    pools = {
        kind: list(dict.fromkeys(itertools.filterfalse(HOSTILE.search, texts_of(arguments, name))))
        for kind, (name, _) in KINDS.items()
    }
    kinds = {kind: pools[kind][: count // share] for kind, (_, count) in KINDS.items()}
    return kinds | {"singles": pools["headlines"][-max(SINGLE_TEXTS // share, 50) :]}
