"""The files of one saved model, in a folder or on the Hub, and the checks of their content."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, StrictDataclassError
from propcache import cached_property
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

import hsk_hf.legacy.models  # noqa: F401 - an old config may name what it adds
from hsk_hf.config import check_format
from hsk_hf.data.hub import NETWORK_ERRORS
from hsk_hf.errors import InputError
from hsk_hf.legacy.damage import damaged_layer
from hsk_hf.saving import digests
from hsk_hf.saving.locations import CONFIG, WEIGHTS

_INDEX = f"{WEIGHTS}.index.json"  # It lists the shards, where `save_pretrained` made any.
_HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")
_DAMAGE = (
    *(EntryNotFoundError, StrictDataclassError, SafetensorError),
    *(ValueError, RuntimeError, LookupError, TypeError, AttributeError),
)


@contextlib.contextmanager
def explaining(failure: str) -> Iterator[None]:
    """Turn whatever a damaged file or the network raises into an `InputError` that begins so."""
    try:
        yield
    except (*NETWORK_ERRORS, *_DAMAGE) as error:
        raise InputError(f"{failure}: {error}") from error


class SavedFiles:
    """`options` may hold the arguments with which `from_pretrained` finds a model on the Hub."""

    def __init__(self, name: str | os.PathLike, **options: Any) -> None:
        self.name = str(name)
        self._options = {key: options[key] for key in _HUB_OPTIONS if options.get(key)}

    def path(self, file: str) -> Path:
        if not Path(self.name).is_dir():
            return Path(hf_hub_download(self.name, file, **self._options))
        if not (path := Path(self.name, self._options.get("subfolder", ""), file)).is_file():
            raise EntryNotFoundError(f"it lacks {file}")
        return path

    def has(self, file: str) -> bool:
        with contextlib.suppress(EntryNotFoundError):
            return bool(self.path(file))
        return False

    def settings(self, file: str) -> dict[str, Any]:
        """Read a config, and refuse one that is damaged or of a newer format."""
        stored = dict(json.loads(self.path(file).read_bytes()))
        if "format_version" in stored:
            check_format(stored)
            digests.check(stored.get("digests"), digests.of_settings(file, stored), file)
        return stored

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings(CONFIG)

    def has_weights(self) -> bool:
        return self.has(WEIGHTS) or self.has(_INDEX)

    def weight_files(self) -> list[Path]:
        if self.has(WEIGHTS) or not self.has(_INDEX):
            return [self.path(WEIGHTS)]
        shards = json.loads(self.path(_INDEX).read_bytes())["weight_map"].values()
        return [self.path(name) for name in sorted(set(shards))]

    def weight_digests(self) -> dict[str, str]:
        return {file.name: digests.of_file(file) for file in self.weight_files()}

    def weights(self) -> dict[str, Tensor]:
        return {k: v for file in self.weight_files() for k, v in load_file(file).items()}

    def load_into(self, module: nn.Module, prefix: str = "", borrowed: dict | None = None) -> None:
        """Copy the weights, so that no file stays mapped. `borrowed` holds other files' weights."""
        weights = {name.removeprefix(prefix): x for name, x in self.weights().items()}
        weights |= borrowed or {}
        if missing := module.load_state_dict(weights, strict=False).missing_keys:
            raise InputError(f"it is damaged, and lacks {min(missing)}")
        self.check_weights(module)

    def check_weights(self, module: nn.Module) -> None:
        """Refuse the `module` that was loaded from these files if they are damaged."""
        if recorded := self.config.get("digests"):
            digests.check(recorded, self.weight_digests(), CONFIG)
        for name, values in module.state_dict().items():
            has_floats = values.is_floating_point() and not values.is_meta
            if has_floats and not values.float().sum().isfinite():
                raise InputError(f"it is damaged: {name} holds a value that is not a number")
        if not recorded and (layer := damaged_layer(module)):
            raise InputError(f"it is damaged: the weights of {layer} are partly zeros")
