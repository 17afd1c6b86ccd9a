"""Which files in a folder this package wrote. No others are replaced, deleted or uploaded."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.saving.locations import CONFIG, WEIGHTS
from hsk_hf.saving.writing import write_json
from hsk_hf.tokens.foreign import FOREIGN_FILE

RECORD = "_hsk.json"
MODEL_FILES = (CONFIG, WEIGHTS, "vocab.txt", FOREIGN_FILE, "tokenizer_config.json", "hsk_remote.py")
CARD_FILES = ("README.md", "training.png")
RESULTS = "results.json"
# Version 0.1 kept no record but this one, of the settings of an unfinished run.
_OLD_RECORD = "_run.json"
_IN_EVERY_CARD = b"An HS-K classifier of Korean text."


@dataclass
class Record:
    files: list[str] = field(default_factory=list)  # Relative to the folder.
    unfinished: dict[str, Any] | None = None  # The settings of a run that has not ended.

    @classmethod
    def read(cls, folder: Path) -> "Record":
        if not (folder / RECORD).exists():
            return cls(_recognise(folder), _old_settings(folder))
        match read_object(folder / RECORD):
            case {"files": list(files), "unfinished": dict() | None as unfinished}:
                inside = (Path(str(name)) for name in files)
                names = [p.as_posix() for p in inside if not p.anchor and ".." not in p.parts]
                return cls([name for name in names if (folder / name).is_file()], unfinished)
        raise InputError(f"{folder / RECORD} is damaged; delete it, or name another folder")

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, asdict(self))
        if _old_settings(folder):
            (folder / _OLD_RECORD).unlink()


def read_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file. It is empty if the file is missing or holds anything else."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def holds_model(folder: Path) -> bool:
    return read_object(folder / CONFIG).get("model_type") == "hsk"


def holds_card(folder: Path) -> bool:
    card = folder / "README.md"
    return card.is_file() and _IN_EVERY_CARD in card.read_bytes()


def _recognise(folder: Path) -> list[str]:
    """Our files in a folder from version 0.1 or `save_pretrained`, by what they hold."""
    if not holds_model(folder):
        return []
    has_results = set(read_object(folder / RESULTS)) == {"validation", "history"}
    names = [
        *MODEL_FILES,
        *(CARD_FILES if has_results or holds_card(folder) else ()),
        *([RESULTS] if has_results else ()),
    ]
    return [name for name in names if (folder / name).is_file()]


def _old_settings(folder: Path) -> dict[str, Any] | None:
    settings = read_object(folder / _OLD_RECORD)
    return settings if {"preset", "data", "processes"} <= set(settings) else None
