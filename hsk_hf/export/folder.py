"""Write an exported folder: the graphs, the configs, the code that runs them, and a card."""

import json
import os
import re
import shutil
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import ModelCardData
from jinja2 import Environment, FileSystemLoader

from hsk_hf.config import (
    DEFAULT_SPELLING,
    DEFAULT_SPLITTER,
    FOREIGN_FILE,
    FORMAT_VERSION,
    ModelConfig,
)
from hsk_hf.errors import InputError
from hsk_hf.export.predict import RUNTIME
from hsk_hf.io.files import explaining_failed_writes, unused_folder
from hsk_hf.saving import digests
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import CARD, CONFIG, SHIM, TOKENIZER_CONFIG, write_shim
from hsk_hf.saving.writing import escape_markdown
from hsk_hf.text.tokenizer import TextEncoder

PACKAGE = Path(__file__).parent.parent
REQUIREMENTS = "requirements.txt"
_IMPORT = re.compile(r"^from hsk_hf\.([\w.]+) import", re.MULTILINE)
_DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("([^"]+)"\)')


class Export(NamedTuple):
    """An exported folder. It has a predict.py if it `stands_alone`, needing no analyser."""

    folder: Path
    config: ModelConfig
    stands_alone: bool


def export_onnx(
    name: str | os.PathLike | None,
    out: str | os.PathLike,
    evidence: bool = False,
    exact: bool = False,
) -> Export:
    """Export the model `name` to `out`, a new or an empty folder.

    Args:
        evidence: Give model.onnx the output `evidence` too.
        exact: Keep predict.py's graphs in 32 bits.
    """
    folder = unused_folder(out)
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise InputError("exporting needs the onnx extra: pip install onnxscript onnxruntime")
    from hsk_hf.export.model import Graphs

    model, tokenizer = load(name)
    rules = tokenizer.config.spelling, tokenizer.config.splitter
    stands_alone = tokenizer.is_raw and rules == (DEFAULT_SPELLING, DEFAULT_SPLITTER)
    if exact and not stands_alone:
        raise InputError(
            "--exact has no effect: this model needs an analyser, so it gets only model.onnx, "
            "which always has 32 bits"
        )
    graphs = Graphs(model, tokenizer)
    with explaining_failed_writes(folder):
        folder.mkdir(parents=True, exist_ok=True)
        graphs.write_model(folder, evidence)
        _write_configs(folder, model.config, tokenizer)
        if stands_alone:
            graphs.write_predictor_graphs(folder, exact)
            _write_runtime(folder, tokenizer)
        _write_card(folder, model.config, _requirements(tokenizer) if stands_alone else [])
    return Export(folder, model.config, stands_alone)


def _write_configs(folder: Path, config: ModelConfig, tokenizer: TextEncoder) -> None:
    """Write the settings in today's format, as both the runtime and the Auto classes read them."""
    version = {"format_version": FORMAT_VERSION}
    settings = asdict(config) | version | {"digests": None, "model_type": "hsk"}
    _write_json(folder / CONFIG, settings | {"auto_map": {"AutoConfig": f"{SHIM}.HSKConfig"}})
    settings = asdict(tokenizer.config) | version
    settings |= {
        "auto_map": {"AutoTokenizer": [f"{SHIM}.HSKTokenizer", None]},
        "digests": digests.of_settings(TOKENIZER_CONFIG, settings)
        | digests.of_vocabulary(tokenizer),
        "tokenizer_class": "HSKTokenizer",
    }
    _write_json(folder / TOKENIZER_CONFIG, settings)
    for name, content in tokenizer.files.items():
        (folder / name).write_text(content, "utf-8")
    write_shim(folder)


def _requirements(tokenizer: TextEncoder) -> list[str]:
    """Return what predict.py needs. An encoder's tokenizer needs offsets, which 1.0 lacks."""
    limit = 1 if FOREIGN_FILE in tokenizer.files else 2
    return ["numpy>=2,<3", "onnxruntime>=1.32,<2", f"tokenizers>=0.23,<{limit}"]


def _write_runtime(folder: Path, tokenizer: TextEncoder) -> None:
    """Write predict.py and what it needs, and then the digests of all the model's files."""
    from hsk_hf.export.predictor import DIGESTS, file_digest

    tokenizer.vocabulary.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    _copy_module("export.predictor", folder / RUNTIME)
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.suffix != ".py")
    names = {file.relative_to(folder).as_posix(): file_digest(file) for file in files}
    _write_json(folder / DIGESTS, names)
    (folder / REQUIREMENTS).write_text("\n".join([*_requirements(tokenizer), ""]), "utf-8")
    shutil.copyfile(PACKAGE / "export" / "predict.py", folder / "predict.py")


def _copy_module(module: str, runtime: Path) -> None:
    """Copy a module of the package, with its data files and all that it imports.

    Its imports become relative, so that predict.py can give each folder's copy a name of its own.
    """
    path = Path(*module.split(".")).with_suffix(".py")
    source, target = PACKAGE / path, runtime / path
    if target.exists():
        return
    code = source.read_text("utf-8")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(_IMPORT.sub(rf"from {'.' * len(path.parts)}\1 import", code), "utf-8")
    for name in _DATA_FILE.findall(code):
        shutil.copyfile(source.with_name(name), target.with_name(name))
    for imported in _IMPORT.findall(code):
        _copy_module(imported, runtime)


def _write_card(folder: Path, config: ModelConfig, requirements: list[str]) -> None:
    """Write README.md. A folder that cannot stand alone has no `requirements`."""
    loader = FileSystemLoader([PACKAGE / "export", PACKAGE / "training" / "templates"])
    environment = Environment(loader=loader, trim_blocks=True)
    environment.filters["literal"] = escape_markdown
    metadata = ModelCardData(language="ko", tags=["hsk", "onnx"], base_model=config.base_model)
    card = environment.get_template("card.md.jinja").render(
        metadata=metadata.to_yaml(), config=config, requirements=requirements
    )
    (folder / CARD).write_text(card + "\n", encoding="utf-8", errors="replace")


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", "utf-8")
