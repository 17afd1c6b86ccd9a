"""Where a model lies: in a folder, or on the Hub."""

import json
import os
from pathlib import Path

from hsk_hf.data.files import user_path
from hsk_hf.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
SHIPPED_MODEL = Path(__file__).parent.parent / "models" / "news-topics"
SHIPPED_BASE = SHIPPED_MODEL.with_name("base")
SHIPPED_PARSER = SHIPPED_MODEL.with_name("parser")
SHIM = "hsk_remote"
_SHIM_SOURCE = '''\
"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
'''


def find_model(name: str | os.PathLike, noun: str = "model") -> str:
    """Return the folder, with its `~` expanded, or what can only be a Hub id."""
    name, path = str(name), user_path(name)
    if path.exists() and not (path / CONFIG).is_file():
        raise InputError(f"{name} is not a folder with a finished {noun}: it has no {CONFIG}")
    if not path.exists() and (name.count("/") != 1 or name.startswith((".", "/", "~"))):
        raise InputError(f"there is no {noun} folder {name}; a Hub id has the form OWNER/NAME")
    return str(path) if path.exists() else name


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
