"""Where a model lies: in a folder, or on the Hub."""

import os

from huggingface_hub.errors import HTTPError

from hsk_hf.errors import InputError
from hsk_hf.storage import user_path

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# The errors of the Hub's HTTP client, such as a refused connection, are no OSErrors.
NETWORK_ERRORS = (OSError, HTTPError)


def find_model(name: str | os.PathLike, noun: str = "model") -> str:
    """Return the folder, with its `~` expanded, or what can only be a Hub id."""
    name, path = str(name), user_path(name)
    if path.exists() and not (path / CONFIG).is_file():
        raise InputError(f"{name} is not a folder with a finished {noun}: it has no {CONFIG}")
    if not path.exists() and (name.count("/") != 1 or name.startswith((".", "/", "~"))):
        raise InputError(f"there is no {noun} folder {name}; a Hub id has the form OWNER/NAME")
    return str(path) if path.exists() else name
