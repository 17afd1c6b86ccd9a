"""Searching a saved parse, discovering groups, and a step of labelling."""

import argparse
import http.client
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from scripts.benchmarks.processes import FOLDER, HSK, environment, launch
from scripts.runs import Figures, read

QUERY = '[relation="NP_OBJ" & head_word="받.*"]'
ROWS, STEPS = 10_000, 60


def tools(arguments: argparse.Namespace) -> Figures:
    """The parse is that of klue-test's 1,000 sentences, repeated."""
    corpus, jobs = read(arguments.data / "ynat" / "train.tsv"), {}
    with tempfile.TemporaryDirectory() as name:
        folder, gold = Path(name), arguments.data / "treebanks" / "klue-test.conllu"
        for suffix, title in (("conllu", "CoNLL-U"), ("jsonl", "JSONL")):
            file = folder / f"parse.{suffix}"
            launch(
                *HSK,
                "parse",
                "--input",
                gold,
                "--presegmented",
                "--scheme=sejong",
                "--output",
                file,
            )
            content = file.read_bytes()
            for copies in (10, 100):
                file.write_bytes(content * copies)
                done = launch(*HSK, "search", QUERY, "--input", file, "--output", os.devnull)
                jobs[f"`search`, {copies},000 sentences of {title}"] = done
        (texts := folder / "texts.txt").write_text("\n".join(corpus.texts[:ROWS]), "utf-8")
        jobs[f"`discover`, {ROWS:,} headlines"] = launch(*HSK, "discover", "--input", texts)
        steps = _labelling(texts, corpus.classes, corpus.labels)
    figures = {job: done.cost for job, done in jobs.items()}
    return figures | {
        f"A step of `label` on them, the {name}": {"seconds": pick(steps)}
        for name, pick in (("median", statistics.median), (f"slowest of {STEPS}", max))
    }


def _labelling(texts: Path, classes: list[str], labels: list[str]) -> list[float]:
    """Each row is labelled as soon as it is shown, so the model learns all the while."""
    names = itertools.chain.from_iterable(("--name", name) for name in classes)
    command = [*HSK, "label", "--input", texts, "--out", texts.with_suffix(""), "--port=0", *names]
    with subprocess.Popen(
        list(map(str, command)), stderr=subprocess.PIPE, text=True, cwd=FOLDER, env=environment()
    ) as server:
        try:
            address = next(line for line in server.stderr or () if "listening" in line)
            url = urlsplit(address.split()[-1])
            connection = http.client.HTTPConnection(url.netloc)
            route, seconds = "/next", []
            choice: Figures = {"tab": "a"}
            for _ in range(STEPS + 1):
                began = time.perf_counter()
                headers = {"Content-Type": "application/json"}
                connection.request("POST", f"{route}?{url.query}", json.dumps(choice), headers)
                view = json.load(connection.getresponse())
                seconds.append(time.perf_counter() - began)
                row, numbers = view["row"]["number"], {x["name"]: x["id"] for x in view["classes"]}
                route, choice["labels"] = "/label", {row: [numbers[labels[row - 1]]]}
        finally:
            server.terminate()
    return seconds[1:]
