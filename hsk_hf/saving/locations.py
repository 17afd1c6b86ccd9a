"""Where a model lies, and what its files are called."""

import json
import os
from pathlib import Path
from typing import Any

from hsk_hf.errors import InputError, choose
from hsk_hf.io.files import user_path
from hsk_hf.options import Location, split_revision

CONFIG, WEIGHTS, TOKENIZER_CONFIG = "config.json", "model.safetensors", "tokenizer_config.json"
CARD, CURVES, RESULTS = "README.md", "training.png", "results.json"
SHIPPED_MODEL = Path(__file__).parent.parent / "weights" / "news-topics"
SHIPPED_BASE = SHIPPED_MODEL.with_name("base")
SHIPPED_PARSER = SHIPPED_MODEL.with_name("parser")
SHIPPED_MODELS = {
    name: SHIPPED_MODEL.with_name(name) for name in ("base", "news-topics", "sentiment", "parser")
}
SHIM = "hsk_remote"
_SHIM_SOURCE = '''\
"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
'''


def model_path(name: str) -> str:
    """Return the folder of a model in the package: base, news-topics, sentiment or parser."""
    return str(choose("the model", name, SHIPPED_MODELS))


def shipped_or_given(name: Location | None) -> Location | None:
    """Return the folder of a model in the package for its name, and any other name as it is."""
    return model_folder(name) if isinstance(name, str) and name in SHIPPED_MODELS else name


def model_folder(name: str | os.PathLike) -> Path:
    path = user_path(name)
    return path if (path / CONFIG).exists() else SHIPPED_MODELS.get(str(name), path)


def model_name(name: str | os.PathLike | None) -> str:
    """What to call a model on a page, which must not show where it lies."""
    return model_folder(name or SHIPPED_MODEL).resolve().name


def find_model(name: str | os.PathLike, noun: str = "model") -> str:
    """Return the folder, with its `~` expanded, or what can only be a Hub id.

    A model in the package is found by its name, unless the user has a model of that name here.
    """
    name, path = str(name), model_folder(name)
    if path.exists() and not (path / CONFIG).is_file():
        raise InputError(f"{name} is not a folder with a finished {noun}: it has no {CONFIG}")
    repository, _ = split_revision(name)
    if not path.exists() and (repository.count("/") != 1 or name.startswith((".", "/", "~"))):
        raise InputError(f"there is no {noun} folder {name}; a Hub id has the form OWNER/NAME")
    return str(path) if path.exists() else name


def read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file. It is empty if the file is missing or holds none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_shim(folder: str | os.PathLike) -> Path:
    """The Hub's copier cannot follow a package's imports, so the folder points at the package."""
    path = Path(folder, f"{SHIM}.py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_SHIM_SOURCE, encoding="utf-8")
    return path
