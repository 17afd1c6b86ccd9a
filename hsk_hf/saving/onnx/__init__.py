"""Export to ONNX, with the `onnx` extra."""

import os
from importlib.util import find_spec

from hsk_hf.data.files import user_path
from hsk_hf.errors import InputError
from hsk_hf.saving.writing import explaining_failed_writes


def export_onnx(
    model: str | os.PathLike | None, out: str | os.PathLike, evidence: bool = False
) -> None:
    """Write model.onnx, the config and the tokenizer to `out`, a new or an empty folder."""
    folder = user_path(out)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{out} already exists; name a new or an empty folder")
    if find_spec("onnxscript") is None:
        raise InputError("exporting needs the onnx extra: pip install onnxscript onnxruntime")
    from hsk_hf.saving.loading import load
    from hsk_hf.saving.onnx.graph import to_onnx

    network, tokenizer = load(model)
    graph = to_onnx(network.float(), evidence)
    with explaining_failed_writes(folder):
        folder.mkdir(parents=True, exist_ok=True)
        graph.save(folder / "model.onnx")
        network.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
