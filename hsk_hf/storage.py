"""What a saved folder holds besides weights: a format version and a way in for remote code."""

import json
import os
from pathlib import Path

from hsk_hf.errors import InputError

FORMAT_VERSION = 2
SHIPPED_MODEL = Path(__file__).parent / "models" / "news-topics"
SHIPPED_BASE = SHIPPED_MODEL.with_name("base")
SHIPPED_PARSER = SHIPPED_MODEL.with_name("parser")
SHIM = "hsk_remote"
_SHIM_SOURCE = '''\
"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
'''


def user_path(name: str | os.PathLike) -> Path:
    """A path with its `~` expanded. `Path.expanduser` would fail on a name like `~$a.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"this model was saved in format {version}, and this hsk-hf reads formats up to "
            f"{FORMAT_VERSION}; upgrade hsk-hf"
        )


def recorded_analyzer(folder: str | os.PathLike) -> str | None:
    """A look at the config without transformers. Loading reports what may be wrong with it."""
    try:
        return json.loads((user_path(folder) / "config.json").read_bytes())["analyzer"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_shim(folder: str | os.PathLike) -> Path:
    """The Hub's copier cannot follow a package's imports, so the folder points at the package."""
    path = Path(folder, f"{SHIM}.py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_SHIM_SOURCE, encoding="utf-8")
    return path
