"""Write the files of an exported folder."""

import re
import shutil
from pathlib import Path

import onnx
import torch

import hsk_hf
from hsk_hf.export.graph import Graph, for_any_threads
from hsk_hf.export.predictor import ANSWERS, LABELS, TOKENIZER
from hsk_hf.export.quantizing import input_bounds, quantize
from hsk_hf.export.tracing import OUTPUTS
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.tokenizer import TextEncoder

MODEL = "model.onnx"
PACKAGE, RUNTIME = Path(hsk_hf.__file__).parent, "hsk_runtime"
DATA_FILES = ("text/northern-words.txt", "text/sentence-ends.json")
_IMPORT = re.compile(r"^from hsk_hf\.([\w.]+) import", re.MULTILINE)


def write_model(whole: onnx.ModelProto, folder: Path, evidence: bool) -> None:
    """The graph for a caller's own session: exact, and in one file."""
    graph = Graph(whole)
    for_any_threads(graph)
    graph.keep(OUTPUTS[: 3 + evidence])
    onnx.save(graph.model, folder / MODEL)


def write_predictor(
    whole: onnx.ModelProto, model: Classifier, tokenizer: TextEncoder, folder: Path, exact: bool
) -> None:
    """What predict.py needs beside the config and `MODEL`, whose tables its graphs read."""
    graph = Graph(whole)
    if not exact:
        with torch.inference_mode():
            quantize(graph, input_bounds(model, tokenizer))
    graph.borrow_tables(MODEL, (folder / MODEL).read_bytes())
    for name, outputs in ((ANSWERS, OUTPUTS), (LABELS, ("logits", "novelty"))):
        graph.keep(outputs)
        onnx.save(graph.model, folder / name)
    tokenizer.vocabulary.tokenizer.save(str(folder / TOKENIZER), pretty=False)
    _copy_module(PACKAGE / "export" / "predict.py", folder / "predict.py", folder)
    for name in DATA_FILES:
        shutil.copyfile(PACKAGE / name, folder / RUNTIME / name)


def _copy_module(source: Path, target: Path, folder: Path) -> None:
    """With all that it imports, and under another name, which an installed hsk_hf cannot hide."""
    code = source.read_text("utf-8")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(_IMPORT.sub(rf"from {RUNTIME}.\1 import", code), "utf-8")
    for module in _IMPORT.findall(code):
        path = Path(*module.split(".")).with_suffix(".py")
        if not (folder / RUNTIME / path).exists():
            _copy_module(PACKAGE / path, folder / RUNTIME / path, folder)
