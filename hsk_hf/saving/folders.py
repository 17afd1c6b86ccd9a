"""Which files in a folder this package wrote. No others are replaced, deleted or uploaded."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE
from hsk_hf.errors import InputError
from hsk_hf.io.files import write_json
from hsk_hf.saving.digests import of_file
from hsk_hf.saving.locations import (
    CARD,
    CONFIG,
    CURVES,
    RESULTS,
    SHIM,
    TOKENIZER_CONFIG,
    WEIGHTS,
    read_object,
)

RECORD = "_hsk.json"
_RECORD_OF_FORMAT_1 = "_run.json"  # It holds only the settings of an unfinished run.
MODEL_FILES = (CONFIG, WEIGHTS, VOCABULARY_FILE, FOREIGN_FILE, TOKENIZER_CONFIG, f"{SHIM}.py")
CLASSIFIER_FILES = (*MODEL_FILES, CARD, CURVES, RESULTS)
_IN_OUR_CARDS = (b"An HS-K classifier of Korean text.", b"It needs the Python package `hsk-hf`.")


@dataclass
class Record:
    files: list[str] = field(default_factory=list)  # Relative to the folder.
    unfinished: dict[str, Any] | None = None  # The settings of a run that has not ended.

    @classmethod
    def read(cls, folder: Path) -> "Record":
        if not (folder / RECORD).exists():
            return cls(_recognise(folder), _run_of_format_1(folder))
        match read_object(folder / RECORD):
            case {"files": list(files), "unfinished": dict() | None as unfinished}:
                inside = (Path(str(name)) for name in files)
                names = [p.as_posix() for p in inside if not p.anchor and ".." not in p.parts]
                kept = [name for name in names if (folder / name).is_file()]
                return cls(kept or _recognise(folder), unfinished)
        raise InputError(f"{folder / RECORD} is damaged; delete it, or name another folder")

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, asdict(self))
        if _run_of_format_1(folder):
            (folder / _RECORD_OF_FORMAT_1).unlink()


def model_type(folder: Path) -> str | None:
    return read_object(folder / CONFIG).get("model_type")


def holds_results(file: Path) -> bool:
    return read_object(file).keys() - {"model_labelled"} == {"validation", "history"}


def is_our_card(file: Path) -> bool:
    return file.is_file() and any(mark in file.read_bytes() for mark in _IN_OUR_CARDS)


def _run_of_format_1(folder: Path) -> dict[str, Any] | None:
    settings = read_object(folder / _RECORD_OF_FORMAT_1)
    return settings if settings.keys() >= {"preset", "data", "processes"} else None


def _recognise(folder: Path) -> list[str]:
    """Find our files in a folder that `save_pretrained` or version 0.1 wrote, by their content."""
    if model_type(folder) != "hsk":
        return []
    has_results = holds_results(folder / RESULTS)
    # Before format 4, results came only with a card.
    is_old = read_object(folder / CONFIG).get("format_version") in (1, 2, 3)
    has_card = (has_results and is_old) or is_our_card(folder / CARD)
    names = [*MODEL_FILES, *(CARD, CURVES) * has_card, *[RESULTS] * has_results]
    return [name for name in names if (folder / name).is_file()]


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
    """Return all that is named like a checkpoint, whoever made it, the highest step first."""
    return sorted(filter(step_of, folder.glob("checkpoint-*")), key=step_of, reverse=True)


def checkpoints(folder: Path) -> list[Path]:
    """Return the checkpoints that we wrote, the highest step first."""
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
