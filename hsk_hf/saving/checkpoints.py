"""Which checkpoints in a folder are our own, and which of those are whole."""

import re
from pathlib import Path

from hsk_hf.saving.digests import of_file
from hsk_hf.saving.locations import read_object
from hsk_hf.saving.writing import write_json

# It marks a checkpoint as ours. Until the checkpoint is whole, it holds `_UNSEALED`.
MANIFEST = "manifest.json"
_UNSEALED = {"hsk": "unsealed"}


def claim(checkpoint: Path) -> None:
    """Mark a checkpoint before it is written, so that half of one can be cleared away."""
    checkpoint.mkdir(parents=True, exist_ok=True)
    write_json(checkpoint / MANIFEST, _UNSEALED)


def seal(checkpoint: Path) -> None:
    """List the files with their digests. Only a checkpoint that matches its list is trusted."""
    files = (file for file in checkpoint.iterdir() if file.is_file() and file.name != MANIFEST)
    write_json(checkpoint / MANIFEST, {file.name: of_file(file) for file in files})


def is_whole(checkpoint: Path) -> bool:
    digests = read_object(checkpoint / MANIFEST)
    try:
        return bool(digests) and all(of_file(checkpoint / n) == digests[n] for n in digests)
    except OSError:
        return False


def numbered_folders(folder: Path) -> list[Path]:
    """Everything that is named like a checkpoint, whoever made it. The highest step first."""
    return sorted(filter(step_of, folder.glob("checkpoint-*")), key=step_of, reverse=True)


def checkpoints(folder: Path) -> list[Path]:
    """Those that we wrote. The highest step first."""
    return list(filter(is_ours, numbered_folders(folder)))


def last_whole_checkpoint(folder: Path) -> Path | None:
    return next(filter(is_whole, checkpoints(folder)), None)


def step_of(checkpoint: Path) -> int:
    """Return 0 for a name that is no checkpoint's."""
    match = re.fullmatch(r"checkpoint-([1-9][0-9]*)", checkpoint.name)
    return int(match[1]) if match else 0


def is_ours(checkpoint: Path) -> bool:
    manifest = read_object(checkpoint / MANIFEST)
    is_sealed = re.fullmatch("[0-9a-f]{64}", str(manifest.get("trainer_state.json")))
    return manifest == _UNSEALED or bool(is_sealed)
