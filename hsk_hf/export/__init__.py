"""Export to ONNX, with the `onnx` extra."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from hsk_hf.config import DEFAULT_SPELLING, DEFAULT_SPLITTER, ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.io.files import unused_folder
from hsk_hf.io.writing import explaining_failed_writes
from hsk_hf.saving.loading import SavedFiles, load
from hsk_hf.saving.locations import CONFIG, SHIPPED_MODEL, TOKENIZER_CONFIG, find_model, write_shim


def export_onnx(
    name: str | os.PathLike | None,
    out: str | os.PathLike,
    evidence: bool = False,
    exact: bool = False,
) -> tuple[Path, ModelConfig, bool]:
    """Write the graphs, the config and the tokenizer to `out`, a new or an empty folder.

    Also returns whether the folder stands alone, which it cannot if its model needs an analyser.
    """
    folder = unused_folder(out)
    if find_spec("onnxscript") is None:
        raise InputError("exporting needs the onnx extra: pip install onnxscript onnxruntime")
    from hsk_hf.export.folder import write_model, write_predictor
    from hsk_hf.export.graph import standard
    from hsk_hf.export.tracing import trace

    (model, tokenizer), files = load(name), SavedFiles(find_model(name or SHIPPED_MODEL))
    reading = tokenizer.config
    stands_alone = tokenizer.is_raw and (reading.spelling, reading.splitter) == (
        DEFAULT_SPELLING,
        DEFAULT_SPLITTER,
    )
    whole = standard(trace(model))
    with explaining_failed_writes(folder):
        write_shim(folder)
        write_model(whole, folder, evidence)
        for file in (CONFIG, TOKENIZER_CONFIG, *tokenizer.files):
            shutil.copyfile(files.path(file), folder / file)
        if stands_alone:
            write_predictor(whole, model, tokenizer, folder, exact)
    return folder, model.config, stands_alone
