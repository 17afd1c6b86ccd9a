"""Where a model lies, and what its files are called."""

import json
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
# The Hub's copier of remote code cannot follow a package's imports, so a model's folder holds a
# module that imports the installed package. transformers ignores imports in a `try`; of any other
# it would advise `pip install hsk_hf`, a name that is not ours.
SHIM = "hsk_remote"
_SHIM_SOURCE = '''\
"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

try:
    from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "hsk_hf":
        raise
    raise ImportError(
        "This model needs the package hsk-hf, which is installed from its source and not by its "
        "name: run `pip install .` in a clone of its repository."
    ) from None
'''
AUTO_MAP = {
    "AutoConfig": f"{SHIM}.HSKConfig",
    "AutoModel": f"{SHIM}.HSKModel",
    "AutoModelForSequenceClassification": f"{SHIM}.HSKForSequenceClassification",
}


def model_path(name: str) -> str:
    """Return the folder of a model in the package: base, news-topics, sentiment or parser."""
    return str(choose("the model", name, SHIPPED_MODELS))


def for_transformers(name: Location, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the arguments of `from_pretrained`, for a shipped name or OWNER/NAME@REVISION too."""
    name, revision = split_revision(model_folder(name) if name in SHIPPED_MODELS else name)
    return name, options | ({"revision": revision} if revision else {})


def shipped_name(source: Location) -> str | None:
    """Return the name of the package's model that lies in this folder, if one does."""
    folder = Path(source).resolve()
    return next((name for name, path in SHIPPED_MODELS.items() if path.resolve() == folder), None)


def model_folder(name: Location) -> Path:
    path = user_path(name)
    return path if (path / CONFIG).exists() else SHIPPED_MODELS.get(str(name), path)


def model_name(name: Location | None) -> str:
    """Return what to call a model on a page, which must not show where it lies."""
    return model_folder(name or SHIPPED_MODEL).resolve().name


def find_model(name: Location, noun: str = "model") -> str:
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


def write_shim(folder: Location) -> Path:
    path = Path(folder, f"{SHIM}.py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_SHIM_SOURCE, encoding="utf-8")
    return path
