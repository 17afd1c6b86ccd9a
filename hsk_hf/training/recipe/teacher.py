"""A teacher's logits, from any Hugging Face sequence classifier with the same labels."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tqdm.auto import trange
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import hsk_hf.registration  # noqa: F401 - an HS-K model may teach too
from hsk_hf.errors import InputError
from hsk_hf.precision import prefers_bf16

BATCH_TEXTS = 32
MAX_TOKENS = 512


def teacher_columns(name: Any, classes: Sequence[str]) -> list[int]:
    """Where each of our classes lies in the teacher's logits. Reads only its config."""
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the teacher {name}: {error}") from error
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
    tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    model = AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=False)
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
    logits = np.zeros((len(texts), len(classes)), np.float32)
    for first in trange(
        0, len(texts), BATCH_TEXTS, desc="Asking the teacher", unit="batch", delay=2
    ):
        rows = order[first : first + BATCH_TEXTS]
        inputs = encode([texts[row] for row in rows], padding=True, return_tensors="pt")
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            logits[rows] = model(**inputs.to(device)).logits[:, columns].float().cpu().numpy()
    return logits
