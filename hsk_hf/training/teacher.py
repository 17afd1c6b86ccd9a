"""A teacher's logits, from any Hugging Face sequence classifier with the same labels."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.model.batches import prefers_bf16
from hsk_hf.saving.loading import explaining
from hsk_hf.text.display import progress

BATCH_TEXTS = 32
MAX_TOKENS = 512


def teacher_columns(name: Any, classes: Sequence[str]) -> list[int]:
    """Where each of our classes lies in the teacher's logits. Reads only its config."""
    config = _load(AutoConfig, name)
    if not any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        raise InputError(f"the teacher {name} has no trained head; to start from it, use --base")
    if config.num_labels == len(classes) == 1:
        return [0]
    columns = {str(label): int(index) for index, label in (config.id2label or {}).items()}
    if all(label == f"LABEL_{index}" for label, index in columns.items()):
        columns = columns if set(columns) == set(classes) else {str(i): i for i in columns.values()}
    if set(columns) != set(classes):
        raise InputError(f"the teacher's labels are {list(columns)}, but the data's are {classes}")
    return [columns[label] for label in classes]


@torch.inference_mode()
def teacher_logits(
    name: Any, texts: Sequence[str], classes: Sequence[str], device: torch.device
) -> np.ndarray:
    """Return [texts, classes]. The teacher reads as much of a long text as it can."""
    columns = teacher_columns(name, classes)
    tokenizer = _load(AutoTokenizer, name)
    model, report = _load(AutoModelForSequenceClassification, name, output_loading_info=True)
    if report["missing_keys"]:
        lacking = min(report["missing_keys"])
        raise InputError(f"the teacher {name} has no trained head: it lacks {lacking}")
    model.to(device).eval()
    half = prefers_bf16(getattr(model.config, "hidden_size", 0), device)
    positions = getattr(model.config, "max_position_embeddings", None) or MAX_TOKENS
    limit = min(tokenizer.model_max_length, positions, MAX_TOKENS)
    encode = functools.partial(tokenizer, truncation=True, max_length=limit)
    lengths = [
        len(ids)
        for first in range(0, len(texts), BATCH_TEXTS)
        for ids in encode(list(texts[first : first + BATCH_TEXTS]))["input_ids"]
    ]
    order = np.argsort(lengths, kind="stable")
    logits = np.zeros((len(texts), len(classes)), np.float64)
    for first in progress("Asking the teacher", range(0, len(texts), BATCH_TEXTS), "batch"):
        rows = order[first : first + BATCH_TEXTS]
        inputs = encode([texts[row] for row in rows], padding=True, return_tensors="pt")
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            logits[rows] = model(**inputs.to(device)).logits[:, columns].double().cpu().numpy()
    return logits


def _load(kind: Any, name: Any, **settings: Any) -> Any:
    place = str(user_path(name)) if user_path(name).exists() else name
    with explaining(f"cannot load the teacher {name}"):
        return kind.from_pretrained(place, trust_remote_code=False, **settings)
