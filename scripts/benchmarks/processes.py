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

HSK = Path(sys.executable).with_name("hsk")
SCRIPTS = Path(__file__).parents[1]
KINDS = {"headlines": ("ynat", 4000), "reviews": ("nsmc", 1000), "documents": ("petitions", 32)}
SINGLE_TEXTS = 300
RELEASE = "HS-K 0.3"  # What --release is a checkout of.
# Stock Kkma would hang or fail on such texts, so no system gets them.
HOSTILE = re.compile(r"[ㄱ-ㅣ]{5}|[가-힣ㄱ-ㅣ]{20}|(.)\1{4}|[^\x01-\uffff]")


class Finished(NamedTuple):
    first_line_seconds: float
    seconds: float
    peak_mb: float  # Resident, summed over the process and its children.
    output: str


def launch(*command: Any, release: Path | None = None) -> Finished:
    """`release` is a checkout whose package is used in place of this one."""
    package = {} if release is None else {"PYTHONPATH": str(release)}
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        psutil.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parent,
            env=os.environ | {"HSK_CACHE": cache} | package,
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
        command = python, Path(__file__).with_name("systems.py"), system, model, source.name
        done = launch(*(("taskset", "-c", cores) if cores else ()), *command, release=release)
    return json.loads(done.output) | {
        "start_seconds": done.first_line_seconds,
        "peak_mb": done.peak_mb,
    }


def sample(arguments: argparse.Namespace) -> dict[str, list[str]]:
    """No text comes twice, so no system gains by remembering one."""
    pools = {
        kind: list(dict.fromkeys(itertools.filterfalse(HOSTILE.search, texts_of(arguments, name))))
        for kind, (name, _) in KINDS.items()
    }
    kinds = {kind: pools[kind][:count] for kind, (_, count) in KINDS.items()}
    return kinds | {"singles": pools["headlines"][-SINGLE_TEXTS:]}
