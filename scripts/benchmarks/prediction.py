"""From raw text to answer."""

import argparse
import itertools
import os
import pickle
import statistics
import sys
from pathlib import Path
from typing import Any

import torch

from hsk_hf.parsing.treebanks import read_phrases
from scripts.benchmarks.processes import HSK, RELEASE, launch, run_system, sample, texts_of
from scripts.benchmarks.systems import FIRST_TEXT
from scripts.build.base.teacher import TEACHER
from scripts.experiments.baselines.svm import fit_svm
from scripts.runs import Figures, read

XLM_R = "FacebookAI/xlm-roberta-base"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The encoders get this share of the texts, or they would take many minutes.
ENCODER_SHARE = 8


def analysis(arguments: argparse.Namespace) -> Figures:
    kinds, core = sample(arguments), str(min(os.sched_getaffinity(0)))
    return {
        f"{name}, {where}": run_system(system, "", kinds, cores)
        for where, cores in (("one core", core), ("all cores", ""))
        for name, system in (("Stock Kkma", "stock_kkma"), ("Our Kkma", "our_kkma"))
    }


def classifiers(arguments: argparse.Namespace) -> Figures:
    svm, kinds = arguments.out / "svm.pickle", sample(arguments)
    svm.write_bytes(pickle.dumps(fit_svm(read(arguments.data / "ynat" / "train.tsv"))))
    if not (folder := arguments.out / "exported").exists():
        launch(HSK, "export", "--out", folder)
    figures = {
        "HS-K": run_system("hsk", "", kinds),
        "HS-K, labels only": run_system("hsk_labels", "", kinds),
        "Exported": run_system("exported", folder, kinds),
        "Exported, labels only": run_system("exported_labels", folder, kinds),
    }
    if arguments.release:
        figures[RELEASE] = run_system("hsk", "", kinds, release=arguments.release)
    fewer = {kind: texts[: len(texts) // ENCODER_SHARE] for kind, texts in kinds.items()}
    encoders = {
        "XLM-R base": ("encoder", XLM_R),
        "XLM-R base, ONNX, 8 bits": ("encoder_int8", _quantised(arguments.out / "xlm-r-int8")),
        "MiniLM-L12": ("encoder", MINILM),
        "mpnet, frozen": ("encoder", TEACHER),
    }
    figures |= {name: run_system(*system, fewer) for name, system in encoders.items()}
    return figures | {"SVM": run_system("svm", svm, kinds)}


def _quantised(folder: Path) -> Path:
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    if not (folder / "model.onnx").exists():
        tokenizer: Any = AutoTokenizer.from_pretrained(XLM_R)
        tokenizer.save_pretrained(folder)
        inputs = dict(tokenizer([FIRST_TEXT, "비"], padding=True, return_tensors="pt"))
        axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)}
        model = AutoModelForSequenceClassification.from_pretrained(XLM_R).eval()
        graph: Any = torch.onnx.export(
            model, kwargs=inputs, dynamic_shapes=dict.fromkeys(inputs, axes)
        )
        whole = graph.model_proto
        whole.graph.ClearField("value_info")  # The quantiser infers shapes anew, and they clash.
        quantize_dynamic(whole, folder / "model.onnx", op_types_to_quantize=["MatMul"])
    return folder


def start(arguments: argparse.Namespace) -> Figures:
    code = "import systems; systems.hsk('')([systems.FIRST_TEXT]); print(flush=True)"
    commands: dict[str, Any] = {
        "hsk predict": ((HSK, "predict", FIRST_TEXT), None),
        "hsk parse": ((HSK, "parse", FIRST_TEXT), None),
        "The phrase-structure pipeline": ((sys.executable, "-c", code), None),
    }
    if arguments.release:
        old = sys.executable, "-m", "hsk_hf", "predict", FIRST_TEXT
        commands[f"hsk predict, {RELEASE}"] = (old, arguments.release)
    rounds = [
        [launch(*one, release=release).first_line_seconds for one, release in commands.values()]
        for _ in range(3)
    ]
    return dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def parsers(arguments: argparse.Namespace) -> Figures:
    files = (arguments.data / "treebanks" / f"{name}-test.conllu" for name in ("klue", "kaist"))
    kinds = {"sentences": [sentence.text for file in files for sentence in read_phrases(file)]}
    figures = {
        "HS-K, without morphemes": run_system("hsk_phrases", "", kinds),
        "HS-K": run_system("hsk_parser", "", kinds),
    }
    if arguments.release:
        figures[RELEASE] = run_system("hsk_parser", "", kinds, release=arguments.release)
    if arguments.spacy_python:
        figures["spaCy"] = run_system("spacy_parser", "", kinds, python=arguments.spacy_python)
    return figures


def scaling(arguments: argparse.Namespace) -> Figures:
    figures, source = {}, arguments.out / "rows.txt"
    headlines = texts_of(arguments, "ynat", "train")
    page = arguments.out / "report.html"
    predict = ["predict", "--format", "jsonl", "--output", os.devnull]
    jobs = {
        "20,000 headlines": (20_000, predict),
        "100,000 headlines": (100_000, predict),
        "The same, with `hsk report`": (100_000, ["report", "--output", str(page)]),
    }
    for name, (count, command) in jobs.items():
        rows = itertools.islice(itertools.cycle(headlines), count)
        source.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
        done = launch(HSK, *command, "--input", source)
        figures[name] = {"seconds": done.seconds, "peak_mb": done.peak_mb}
    running = " ".join(texts_of(arguments, "petitions"))
    for length in (24_000, 240_000):
        kinds = {"warm_up": [running[-50_000:]], "document": [running[:length]]}
        found = run_system("hsk", "", kinds)
        cost = {"seconds": 1 / found["document"], "peak_mb": found["peak_mb"]}
        figures[f"A document of {length:,} characters"] = cost
    return figures
