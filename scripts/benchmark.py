"""Time HS-K and its peers on the same texts, each in a fresh process, on an idle Linux machine.

Each section leaves its figures under --out and is not repeated. Compare figures within a section.
"""

import argparse
import itertools
import json
import os
import pickle
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
from baselines.svm import fit_svm
from datasets import Dataset
from hsk_hf.training.recipe.preparation import prepare
from runs import Figures, read, remember
from systems import FIRST_TEXT
from transformers import TrainerCallback

from hsk_hf.options import TrainOptions
from hsk_hf.precision import has_bf16
from hsk_hf.training import recipe
from hsk_hf.training.folder import RunFolder
from hsk_hf.training.recipe.inputs import read_inputs

HSK = Path(sys.executable).with_name("hsk")
SYSTEMS = (sys.executable, Path(__file__).with_name("systems.py"))
KINDS = {"headlines": ("ynat", 4000), "reviews": ("nsmc", 1000), "documents": ("petitions", 32)}
SINGLE_TEXTS = 300
ENCODERS = {
    "XLM-R base": "FacebookAI/xlm-roberta-base",
    "MiniLM-L12": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
# Stock Kkma would hang or fail on such texts, so no system gets them.
HOSTILE = re.compile(r"[ㄱ-ㅣ]{5}|[가-힣ㄱ-ㅣ]{20}|(.)\1{4}|[^\x01-\uffff]")
FIRST_PREDICTIONS = {
    "pipeline's import, then stock Kkma": "from transformers import pipeline\n"
    "import systems; systems.stock_kkma('')([systems.FIRST_TEXT]); print(flush=True)",
    "phrase-structure pipeline": "import systems\n"
    "systems.hsk('')([systems.FIRST_TEXT]); print(flush=True)",
}


class Finished(NamedTuple):
    first_line_seconds: float
    seconds: float
    peak_mb: float  # Resident, summed over the process and its children.
    output: str


def launch(*command: Any) -> Finished:
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        psutil.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parent,
            env=os.environ | {"HSK_CACHE": cache},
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


def run_system(system: str, model: Any, kinds: dict[str, list[str]], cores: str = "") -> Figures:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as source:
        print(json.dumps(kinds), file=source, flush=True)
        done = launch(
            *(("taskset", "-c", cores) if cores else ()), *SYSTEMS, system, model, source.name
        )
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


def analysis(arguments: argparse.Namespace) -> Figures:
    kinds, core = sample(arguments), str(min(os.sched_getaffinity(0)))
    return {
        f"{name}, {where}": run_system(system, "", kinds, cores)
        for where, cores in (("one core", core), ("all cores", ""))
        for name, system in (("Stock Kkma", "stock_kkma"), ("Our Kkma", "our_kkma"))
    }


def classifiers(arguments: argparse.Namespace) -> Figures:
    svm = arguments.out / "svm.pickle"
    svm.write_bytes(pickle.dumps(fit_svm(read(arguments.data / "ynat" / "train.tsv"))))
    systems = {"HS-K, Kkma": ("hsk", ""), "HS-K, Kiwi": ("hsk", arguments.kiwi_model.resolve())}
    for name, model in ENCODERS.items():
        systems[name] = ("encoder", model)
        if has_bf16(torch.device("cpu")):
            systems[f"{name}, bf16"] = ("encoder_bf16", model)
    systems["SVM"] = ("svm", svm)
    kinds = sample(arguments)
    return {name: run_system(*system, kinds) for name, system in systems.items()}


def start(arguments: argparse.Namespace) -> Figures:
    commands: dict[str, Any] = {
        name: (sys.executable, "-c", code) for name, code in FIRST_PREDICTIONS.items()
    }
    commands["hsk predict"] = (HSK, "predict", FIRST_TEXT)
    rounds = [[launch(*one).first_line_seconds for one in commands.values()] for _ in range(3)]
    return dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))


class StepClock(TrainerCallback):
    def __init__(self) -> None:
        self.seconds: list[float] = []

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self._began = time.perf_counter()

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self.seconds.append(time.perf_counter() - self._began)


def steps(arguments: argparse.Namespace) -> Figures:
    corpus, figures = read(arguments.data / "ynat" / "test.tsv"), {}
    rows = Dataset.from_dict({"text": corpus.texts, "label": corpus.labels})
    for preset, count in (("small", 120), ("paper", 24)):
        options = TrainOptions(preset=preset, max_steps=count, cpu=True)
        prepared = prepare(read_inputs(rows, options), options, torch.device("cpu"))
        prepared.validation = []
        with tempfile.TemporaryDirectory() as folder:
            args = recipe.training_arguments(RunFolder(Path(folder)), options)
            trainer = recipe.build_trainer(prepared, args, options)
            trainer.add_callback(clock := StepClock())
            trainer.train()
        phases = clock.seconds[: trainer.policy_start], clock.seconds[trainer.policy_start :]
        warm_up, policy = (1000 * statistics.median(phase) for phase in phases)
        figures[preset] = {"warm_up_ms": warm_up, "policy_gradient_ms": policy}
    return figures


def scaling(arguments: argparse.Namespace) -> Figures:
    figures, source = {}, arguments.out / "rows.txt"
    headlines = texts_of(arguments, "ynat", "train")
    for count in (50_000, 500_000):
        rows = itertools.islice(itertools.cycle(headlines), count)
        source.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
        done = launch(
            HSK, "predict", "--input", source, "--format", "jsonl", "--output", os.devnull
        )
        figures[f"{count:,} headlines"] = {"seconds": done.seconds, "peak_mb": done.peak_mb}
    running = " ".join(texts_of(arguments, "petitions"))
    for length in (24_000, 240_000):
        kinds = {"warm_up": [running[-50_000:]], "document": [running[:length]]}
        found = run_system("hsk", "", kinds)
        cost = {"seconds": 1 / found["document"], "peak_mb": found["peak_mb"]}
        figures[f"A document of {length:,} characters"] = cost
    return figures


def training(arguments: argparse.Namespace) -> Figures:
    figures = {}
    for name in arguments.train_on:
        with tempfile.TemporaryDirectory() as folder:
            done = launch(HSK, "train", arguments.data / name / "train.tsv", "--out", folder)
        figures[name] = {"seconds": done.seconds, "peak_mb": done.peak_mb}
    return figures


SECTIONS = {one.__name__: one for one in (analysis, classifiers, start, steps, scaling, training)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve(), help="see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--kiwi-model", type=Path, default=Path("runs/experiments/kiwi-1"))
    parser.add_argument("--train-on", nargs="+", default=["ynat", "petitions"], metavar="FOLDER")
    arguments = parser.parse_args()
    if "classifiers" in arguments.sections and not arguments.kiwi_model.is_dir():
        parser.error("--kiwi-model must name a model trained on ynat with --analyzer kiwi")
    arguments.out = arguments.out.resolve()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections:
        figures = remember(arguments.out / f"{name}.json", SECTIONS[name], arguments)
        print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
