"""The whole of `hsk train`, imports included."""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.benchmarks.processes import HSK, RELEASE, ROOT, launch
from scripts.runs import Figures, read

LARGE_ROWS, LARGE_STEPS = 500_000, 200


def training(arguments: argparse.Namespace) -> Figures:
    return _beside_release(arguments, arguments.train_on)


def documents(arguments: argparse.Namespace) -> Figures:
    return _beside_release(arguments, ["petitions/train.tsv"])


def _beside_release(arguments: argparse.Namespace, names: list[str]) -> Figures:
    figures = {}
    for name in names:
        figures[name] = _train(arguments.data / name)
        if arguments.release:
            figures[f"{name}, by {RELEASE}"] = _train(
                arguments.data / name, release=arguments.release
            )
    return figures


def busy(arguments: argparse.Namespace) -> Figures:
    sample = ROOT / "samples" / "topics.tsv"
    figures = {"The 100-row sample": _train(sample)}
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            spinning = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(stack.enter_context(spinning).kill)
        return figures | {"The same, beside a busy process per core": _train(sample)}


def large(arguments: argparse.Namespace) -> Figures:
    """Each row is half of one headline and half of another, so that hardly any is a copy."""
    corpus = read(arguments.data / "ynat" / "train.tsv")
    draw = random.Random(0)
    source = arguments.out / "large.tsv"
    words = [text.split() for text in corpus.texts]
    with source.open("w", encoding="utf-8") as stream:
        stream.write("text\tlabel\n")
        for row in draw.choices(range(len(words)), k=LARGE_ROWS):
            halves = words[row][: len(words[row]) // 2 + 1] + draw.choice(words)[-3:]
            stream.write(f"{' '.join(halves)}\t{corpus.labels[row]}\n")
    name = f"{LARGE_ROWS:,} headlines, stopped at {LARGE_STEPS} steps"
    return {name: _train(source, "--max-steps", LARGE_STEPS)}


def _train(source: Path, *options: object, release: Path | None = None) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        return launch(*HSK, "train", source, "--out", folder, *options, release=release).cost
