"""Export to ONNX, with the `onnx` extra."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from hsk_hf.config import ModelConfig
from hsk_hf.data.files import user_path
from hsk_hf.errors import InputError
from hsk_hf.saving.files import SavedFiles
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import CONFIG, SHIPPED_MODEL, TOKENIZER_CONFIG, find_model, write_shim
from hsk_hf.saving.writing import explaining_failed_writes


def export_onnx(
    name: str | os.PathLike | None, out: str | os.PathLike, evidence: bool = False
) -> tuple[Path, ModelConfig]:
    """Write model.onnx, the config and the tokenizer to `out`, a new or an empty folder."""
    folder = user_path(out)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{out} already exists; name a new or an empty folder")
    if find_spec("onnxscript") is None:
        raise InputError("exporting needs the onnx extra: pip install onnxscript onnxruntime")
    from hsk_hf.saving.onnx.graph import to_onnx

    (model, tokenizer), files = load(name), SavedFiles(find_model(name or SHIPPED_MODEL))
    graph = to_onnx(model, evidence)
    with explaining_failed_writes(folder):
        write_shim(folder)
        graph.save(folder / "model.onnx")
        for file in (CONFIG, TOKENIZER_CONFIG, *tokenizer.files):
            shutil.copyfile(files.path(file), folder / file)
    return folder, model.config
