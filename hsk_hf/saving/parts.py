"""The base and the parser as folders of their own. Opening one does not need transformers."""

import json
import os
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from hsk_hf.config import FORMAT_VERSION, check_format
from hsk_hf.data.hub import NETWORK_ERRORS
from hsk_hf.errors import InputError
from hsk_hf.models.borrowing import BASE_PREFIX, PARSER_PREFIX
from hsk_hf.nn.base import Base
from hsk_hf.nn.parser import Parser
from hsk_hf.saving.locations import CONFIG, SHIPPED_BASE, SHIPPED_PARSER, WEIGHTS, find_model

Module = TypeVar("Module", bound=nn.Module)


class Part(NamedTuple, Generic[Module]):
    noun: str
    build: type[Module]
    prefix: str  # Its tensors have the names that they have inside a classifier.
    shipped: Path

    @property
    def model_type(self) -> str:
        return f"hsk-{self.noun}"

    def save(self, module: Module, folder: Path, half: bool = False) -> None:
        """With `half`, trained weights take half the room."""
        folder.mkdir(parents=True, exist_ok=True)
        trained = dict(module.named_parameters()) if half else {}
        state = {
            self.prefix + name: (values.half() if name in trained else values).contiguous()
            for name, values in module.state_dict().items()
        }
        save_file(state, folder / WEIGHTS, {"format": "pt"})
        config = {"model_type": self.model_type, "format_version": FORMAT_VERSION}
        content = json.dumps(config | {"shape": module.shape}, indent=2, ensure_ascii=False)
        (folder / CONFIG).write_text(content + "\n", encoding="utf-8")

    def load(self, name: str | os.PathLike | None = None) -> Module:
        """`name` is a folder or a Hub id; None is the one in the package."""
        place = find_model(name or self.shipped, self.noun)
        config = read_config(place, self.noun)
        try:
            if (kind := config.get("model_type")) != self.model_type:
                raise InputError(f"it is of type {kind!r}, not {self.model_type!r}")
            check_format(config["format_version"])
            module = self.build(config["shape"])
            state = load_file(file_of(place, WEIGHTS))
            module.load_state_dict({k.removeprefix(self.prefix): v for k, v in state.items()})
        except (*NETWORK_ERRORS, SafetensorError, ValueError) as error:
            raise InputError(f"cannot load the {self.noun} {place}: {error}") from error
        except (RuntimeError, LookupError, TypeError, AttributeError) as error:
            message = f"the {self.noun} {place} is damaged: its config does not match its weights"
            raise InputError(message) from error
        if not all(torch.isfinite(weights).all() for weights in module.parameters()):
            raise InputError(f"the {self.noun} {place} is damaged: a weight is not a number")
        return module.eval()


BASE = Part("base", Base, BASE_PREFIX, SHIPPED_BASE)
PARSER = Part("parser", Parser, PARSER_PREFIX, SHIPPED_PARSER)


def file_of(place: str, name: str) -> Path:
    return Path(place, name) if Path(place).is_dir() else Path(hf_hub_download(place, name))


def read_config(place: str, noun: str = "model") -> dict[str, Any]:
    try:
        return dict(json.loads(file_of(place, CONFIG).read_bytes()))
    except (*NETWORK_ERRORS, ValueError, TypeError) as error:
        raise InputError(f"cannot load the {noun} {place}: {error}") from error
