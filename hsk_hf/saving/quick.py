"""Open a classifier for prediction alone. Importing transformers would double the wait."""

import contextlib
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from hsk_hf.config import FORMAT_VERSION
from hsk_hf.data.files import user_path
from hsk_hf.models.borrowing import borrowed_weights
from hsk_hf.models.classifier import Classifier
from hsk_hf.models.encoder import Reader
from hsk_hf.saving.locations import CONFIG, SHIPPED_MODEL, WEIGHTS
from hsk_hf.saving.ownership import read_object
from hsk_hf.tokens.encoding import TextEncoder, cached_encoder


def load_quickly(name: str | os.PathLike | None) -> tuple[Classifier, Any]:
    """Whatever is not a sound, local model of today's format is left to `load`, which says why."""
    faults = (OSError, ValueError, RuntimeError, LookupError, TypeError, AttributeError)
    with contextlib.suppress(*faults, SafetensorError):
        if found := _from_folder(user_path(name or SHIPPED_MODEL)):
            return found
    from hsk_hf.saving.loading import load

    return load(name)


def _from_folder(folder: Path) -> tuple[Classifier, TextEncoder] | None:
    stored, tokenizer = (read_object(folder / name) for name in (CONFIG, "tokenizer_config.json"))
    is_current = stored["format_version"] == tokenizer["format_version"] == FORMAT_VERSION
    if not is_current or stored["model_type"] != "hsk" or stored["backbone"] == "encoder":
        return None
    config = SimpleNamespace(**{"problem_type": None} | stored)
    config.id2label = {int(index): str(label) for index, label in config.id2label.items()}
    config.label2id = {label: index for index, label in config.id2label.items()}
    config.num_labels = len(config.id2label)
    model = Classifier().build(config, Reader().build(config)).eval()
    model.load_state_dict(
        load_file(folder / WEIGHTS) | (borrowed_weights() if config.borrows else {})
    )
    pieces = (folder / "vocab.txt").read_text(encoding="utf-8")
    encoder = cached_encoder(
        pieces, None, tokenizer["analyzer"], tokenizer["granularity"], FORMAT_VERSION
    )
    fits = (len(encoder.pieces), encoder.analyzer) == (config.vocab_size, config.analyzer)
    return (model, encoder) if fits else None


def best_device() -> str:
    """Under `accelerate launch`, each process has a GPU of its own."""
    if not torch.cuda.is_available():
        return "cpu"
    return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
