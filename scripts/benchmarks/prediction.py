"""From raw text to answer."""

import argparse
import os
import pickle
import shutil
import statistics
import sys
from pathlib import Path
from typing import Any

import torch

from hsk_hf.parsing.treebanks import read_phrases
from scripts.benchmarks.processes import (
    HSK,
    RELEASE,
    Finished,
    launch,
    run_system,
    sample,
    texts_of,
    versions,
    write_rows,
)
from scripts.benchmarks.systems import FIRST_TEXT
from scripts.build.base.teacher import TEACHER
from scripts.experiments.baselines.svm import fit_svm
from scripts.runs import Figures, read

XLM_R = "FacebookAI/xlm-roberta-base"
ENCODERS = {
    "XLM-R base": XLM_R,
    "MiniLM-L12": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "mpnet, frozen": TEACHER,
}
# The slow systems get one in so many of the texts, or they would take many minutes.
ENCODER_SHARE, KKMA_SHARE = 24, 6


def prepare(arguments: argparse.Namespace) -> None:
    _svm(arguments)
    _quantised(arguments.out / "xlm-r-int8")


def analysis(arguments: argparse.Namespace) -> Figures:
    kinds, core = sample(arguments, KKMA_SHARE), str(min(os.sched_getaffinity(0)))
    return {
        f"{name}, {where}": run_system(system, "", kinds, cores)
        for where, cores in (("one core", core), ("all cores", ""))
        for name, system in (("Stock Kkma", "stock_kkma"), ("Our Kkma", "our_kkma"))
    }


def exporting(arguments: argparse.Namespace) -> Figures:
    """The whole command, on the news-topic model. Other sections use the folders."""
    return {
        "`export`" + (version and f", by HS-K{version}"): _export(arguments, version, release).cost
        for version, release in versions(arguments).items()
    }


def _export(arguments: argparse.Namespace, version: str, release: Path | None) -> Finished:
    shutil.rmtree(folder := arguments.out / f"exported{version}", ignore_errors=True)
    return launch(*HSK, "export", "--out", folder, release=release)


def _exported(arguments: argparse.Namespace, version: str = "") -> Path:
    """Return a version's folder. This one's is made anew, since its code may have changed."""
    folder = arguments.out / f"exported{version}"
    if not version or not (folder / "README.md").exists():
        _export(arguments, version, versions(arguments)[version])
    return folder


def classifiers(arguments: argparse.Namespace) -> Figures:
    """Each system runs just before the release's, so that both meet the same machine."""
    kinds, figures = sample(arguments), {}
    folders = {version: _exported(arguments, version) for version in versions(arguments)}
    systems = {
        "hsk": "HS-K{}",
        "hsk_labels": "HS-K{}, labels only",
        "exported": "Exported{}",
        "exported_labels": "Exported{}, labels only",
    }
    for system, name in systems.items():
        for version, release in versions(arguments).items():
            model = folders[version] if system.startswith("exported") else ""
            figures[name.format(version)] = run_system(system, model, kinds, release=release)
    return figures | {"SVM": run_system("svm", _svm(arguments), kinds)}


def encoders(arguments: argparse.Namespace) -> Figures:
    kinds, folder = sample(arguments, ENCODER_SHARE), _quantised(arguments.out / "xlm-r-int8")
    figures = {name: run_system("encoder", model, kinds) for name, model in ENCODERS.items()}
    return figures | {"XLM-R base, ONNX, 8 bits": run_system("encoder_int8", folder, kinds)}


def _svm(arguments: argparse.Namespace) -> Path:
    if not (file := arguments.out / "svm.pickle").exists():
        file.write_bytes(pickle.dumps(fit_svm(read(arguments.data / "ynat" / "train.tsv"))))
    return file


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
        "hsk predict": ((*HSK, "predict", FIRST_TEXT), None),
        "hsk parse": ((*HSK, "parse", FIRST_TEXT), None),
        "The phrase-structure pipeline": ((sys.executable, "-c", code), None),
    }
    if arguments.release:
        commands[f"hsk predict, {RELEASE}"] = ((*HSK, "predict", FIRST_TEXT), arguments.release)
    rounds = [
        [
            launch(*command, release=release).first_line_seconds
            for command, release in commands.values()
        ]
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
    """Ten times the rows and ten times the length, through the package and through its export."""
    figures, folder = {}, _exported(arguments)
    for count in (10_000, 100_000):
        output = "--format", "jsonl", "--output", os.devnull
        source = write_rows(arguments, count)
        figures[f"{count:,} headlines"] = launch(*HSK, "predict", "--input", source, *output).cost
        script = "sh", "-c", 'exec "$0" "$1" < "$2" > /dev/null', sys.executable
        figures[f"{count:,} headlines, exported"] = launch(
            *script, folder / "predict.py", source
        ).cost
    running = " ".join(texts_of(arguments, "petitions"))
    for length in (24_000, 240_000):
        kinds = {"warm_up": [running[-10_000:]], "document": [running[:length]]}
        for suffix, system, model in (("", "hsk", ""), (", exported", "exported", folder)):
            rates = run_system(system, model, kinds)
            cost = {"seconds": 1 / rates["document"], "peak_mb": rates["peak_mb"]}
            figures[f"A document of {length:,} characters{suffix}"] = cost
    return figures
