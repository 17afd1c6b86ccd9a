"""The one loader. It does not import transformers, which would double the wait for an answer."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from safetensors.torch import save_file
from torch import Tensor

from hsk_hf.config import (
    FOREIGN_FILE,
    FORMAT_VERSION,
    VOCABULARY_FILE,
    ModelConfig,
    TokenizerConfig,
)
from hsk_hf.errors import InputError
from hsk_hf.models.classifier import Classifier
from hsk_hf.nn.base import Base
from hsk_hf.nn.parser import Parser, parser_of
from hsk_hf.saving import digests
from hsk_hf.saving.files import SavedFiles, explaining
from hsk_hf.saving.locations import (
    CONFIG,
    SHIPPED_BASE,
    SHIPPED_MODEL,
    SHIPPED_PARSER,
    TOKENIZER_CONFIG,
    WEIGHTS,
    find_model,
)
from hsk_hf.tokens.encoding import TextEncoder, has_foreign_pieces

ENCODER = "encoder."  # How the names of its tensors begin, in a base and in a parser.
Module = TypeVar("Module", Base, Parser)


def load(name: str | os.PathLike | None) -> tuple[Classifier, TextEncoder]:
    """Open a classifier in a folder or on the Hub. None is the one in the package."""
    files = SavedFiles(find_model(name or SHIPPED_MODEL))
    with explaining(f"cannot load the model {files.name}"):
        _check_type(files, "hsk")
        model = Classifier(config := ModelConfig.from_stored(files.config))
        files.load_into(model, borrowed=borrowed_weights() if config.borrows else {})
        tokenizer = load_tokenizer(files)
        has_its_pieces = len(tokenizer.pieces) == config.vocab_size
        if not has_its_pieces or tokenizer.config.analyzer != config.analyzer:
            raise InputError("it is damaged: its tokenizer does not match its weights")
        check_pair(config, tokenizer)
    return model.eval(), tokenizer


def load_tokenizer(files: SavedFiles) -> TextEncoder:
    stored = files.settings(TOKENIZER_CONFIG)
    pieces = files.path(VOCABULARY_FILE).read_text("utf-8")
    is_foreign = has_foreign_pieces(pieces) and files.has(FOREIGN_FILE)
    foreign = files.path(FOREIGN_FILE).read_text("utf-8") if is_foreign else None
    if FOREIGN_FILE in (stored.get("digests") or ()) and not is_foreign:
        raise InputError(f"it lacks {FOREIGN_FILE}")
    tokenizer = TextEncoder(TokenizerConfig.from_stored(stored), pieces, foreign)
    digests.check(stored.get("digests"), digests.of_vocabulary(tokenizer), TOKENIZER_CONFIG)
    return tokenizer


def check_pair(config: ModelConfig, tokenizer: TextEncoder) -> None:
    """Refuse a tokenizer that is not the one that the model was trained with."""
    digests.check(config.digests, digests.of_vocabulary(tokenizer), CONFIG)


def borrowed_weights() -> dict[str, Tensor]:
    """Return the package's base and parser, which the package's classifier does not store."""
    return _shipped(SHIPPED_BASE) | _shipped(SHIPPED_PARSER)


def frozen_parts(folder: Path) -> dict[str, Any]:
    """Return the `base` and the `parser` that a classifier holds, where it does."""
    files = SavedFiles(folder)
    parts: dict[str, Any] = {}
    with explaining(f"cannot load the model {files.name}"):
        if files.config["backbone"] == "base":
            parts["base"] = Base(files.config["backbone_shape"])
        if files.config["prior"] == "parser":
            parts["parser"] = parser_of(files.config["parser_shape"])
        for part in parts.values():
            files.load_into(part.eval(), part.prefix)
    return parts


def borrowed_encoder(config: dict) -> dict[str, Tensor]:
    """The package's parser does not store its encoder, which is that of the package's base."""
    if not config.get("borrows"):
        return {}
    weights = {name.removeprefix(Base.prefix): x for name, x in _shipped(SHIPPED_BASE).items()}
    return {name: x for name, x in weights.items() if name.startswith(ENCODER)}


def _shipped(folder: Path) -> dict[str, Tensor]:
    files = SavedFiles(folder)
    with explaining(f"cannot load {files.name}"):
        digests.check(files.config["digests"], files.weight_digests(), CONFIG)
        return files.weights()


@dataclass(frozen=True)
class SavedModule(Generic[Module]):
    """A base or a parser, as a folder of its own."""

    noun: str
    build: Callable[[dict], Module]
    shipped: Path

    @property
    def model_type(self) -> str:
        return f"hsk-{self.noun}"

    def load(self, name: str | os.PathLike | None = None) -> Module:
        """`name` is a folder or a Hub id; None is the one in the package."""
        files = SavedFiles(find_model(name or self.shipped, self.noun))
        with explaining(f"cannot load the {self.noun} {files.name}"):
            _check_type(files, self.model_type)
            module = self.build(files.config["shape"])
            files.load_into(module, module.prefix, borrowed_encoder(files.config))
        return module.eval()

    def save(self, module: Module, folder: Path, half: bool = False, borrows: bool = False) -> None:
        """With `half`, the floats take half the room. With `borrows`, the encoder is left out."""
        folder.mkdir(parents=True, exist_ok=True)
        state = {
            module.prefix + name: (
                values.half() if half and values.is_floating_point() else values
            ).contiguous()
            for name, values in module.state_dict().items()
            if not (borrows and name.startswith(ENCODER))
        }
        save_file(state, folder / WEIGHTS, {"format": "pt"})
        config = {"model_type": self.model_type, "format_version": FORMAT_VERSION}
        write_config(
            folder, config | {"shape": module.shape} | ({"borrows": True} if borrows else {})
        )


BASE = SavedModule("base", Base, SHIPPED_BASE)
PARSER = SavedModule("parser", parser_of, SHIPPED_PARSER)


def write_config(folder: Path, config: dict) -> None:
    """Write config.json, with the digests of itself and of the weights in `folder`."""
    found = SavedFiles(folder).weight_digests() | digests.of_settings(CONFIG, config)
    content = config | {"digests": (config.get("digests") or {}) | found}
    (folder / CONFIG).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _check_type(files: SavedFiles, wanted: str) -> None:
    if (kind := files.config.get("model_type")) != wanted:
        raise InputError(f"it is of type {kind!r}, not {wanted!r}")
