"""Digests of a model's files. They are kept in its two configs, and so travel with it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from hsk_hf.config import ModelConfig, TokenizerConfig, fields_of
from hsk_hf.errors import InputError
from hsk_hf.saving.locations import CONFIG, TOKENIZER_CONFIG
from hsk_hf.text.tokenizer import TextEncoder

_SETTINGS = {CONFIG: ModelConfig, TOKENIZER_CONFIG: TokenizerConfig}
# Users rename labels and move thresholds by editing the file.
_EDITABLE = ("id2label", "label2id", "thresholds", "output_hidden_states", "digests")
# Settings of formats up to 3, which their digests cover, with today's names if they still exist.
RETIRED_SETTINGS = {
    "echo": "importance_correction",
    "learned_rows": "checksum_count",
    "borrows": "uses_packaged_weights",
    **dict.fromkeys(("evidence_size", "supporting_evidence", "importance")),
}


def of_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def of_settings(name: str, stored: dict[str, Any]) -> dict[str, str]:
    """Return the entry for a config. It covers our settings, however the file is laid out."""
    settings = fields_of(_SETTINGS[name], stored) | {"shape": stored.get("shape")}
    settings |= {key: stored[key] for key in RETIRED_SETTINGS if key in stored}
    covered = {key: value for key, value in settings.items() if key not in _EDITABLE}
    return {name: _of_text(json.dumps(covered, sort_keys=True))}


def of_vocabulary(encoder: TextEncoder) -> dict[str, str]:
    """Return the entries for a tokenizer's text files, whose line breaks git may convert."""
    return {name: _of_text(content) for name, content in encoder.files.items()}


def without_weights(recorded: dict[str, str] | None) -> dict[str, str]:
    """Return the entries that still hold once the weights are saved anew."""
    return {name: x for name, x in (recorded or {}).items() if not name.endswith(".safetensors")}


def check(recorded: dict[str, str] | None, found: dict[str, str], config: str) -> None:
    """Refuse files that differ from what the file `config` records. Older models record nothing."""
    for name, digest in found.items():
        if (recorded or {}).get(name, digest) != digest:
            raise InputError(
                f"{name} is damaged, or is not the file that was saved; copy the model again, or, "
                f'if you changed it on purpose, delete "digests" from {config}'
            )


def _of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
