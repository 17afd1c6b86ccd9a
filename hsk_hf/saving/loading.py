"""The one loader. It does not import transformers, which would double the wait for an answer."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, StrictDataclassError
from propcache import cached_property
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hsk_hf.config import (
    FOREIGN_FILE,
    FORMAT_VERSION,
    VOCABULARY_FILE,
    JsonObject,
    ModelConfig,
    TokenizerConfig,
)
from hsk_hf.errors import InputError
from hsk_hf.io.files import NETWORK_ERRORS
from hsk_hf.model.base import Base
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser, parser_of
from hsk_hf.options import Location, split_revision
from hsk_hf.saving import digests, legacy
from hsk_hf.saving.legacy import RENAMED_TENSORS
from hsk_hf.saving.locations import (
    CONFIG,
    SHIPPED_BASE,
    SHIPPED_MODEL,
    SHIPPED_PARSER,
    TOKENIZER_CONFIG,
    WEIGHTS,
    find_model,
)
from hsk_hf.text.tokenizer import TextEncoder, has_foreign_pieces

_INDEX = f"{WEIGHTS}.index.json"  # It lists the shards, where `save_pretrained` made any.
# What transformers need not report of an old file: `finish_loading` sees to the renamed tensors.
OLD_TENSOR_NAMES = [*RENAMED_TENSORS, legacy.DROPPED_TENSORS]
NEEDS_TRAINING = "a base needs training before it gives labels: use HSKTrainer, or hsk train --base"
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


def migrated(file: str, stored: JsonObject) -> JsonObject:
    """Return the content of the config `file` in today's format, and refuse a newer one."""
    _check_format(stored)
    return (legacy.migrate_model if file == CONFIG else legacy.migrate_tokenizer)(stored)


def _check_format(stored: JsonObject) -> None:
    if (version := stored.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise InputError(
            f"this model was saved in format {version}, and this hsk-hf reads formats up to "
            f"{FORMAT_VERSION}; upgrade hsk-hf"
        )


class SavedFiles:
    """The files of a model in a folder or on the Hub. `options` are those of `from_pretrained`."""

    def __init__(self, name: Location, **options: Any) -> None:
        self.name = str(name)
        self._repository, revision = split_revision(name)
        options |= {"revision": revision} if revision else {}
        self._options = {key: options[key] for key in _HUB_OPTIONS if options.get(key) is not None}

    def path(self, file: str) -> Path:
        if not Path(self.name).is_dir():
            return Path(hf_hub_download(self._repository, file, **self._options))
        if not (path := Path(self.name, self._options.get("subfolder") or "", file)).is_file():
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
            _check_format(stored)
            digests.check(stored.get("digests"), digests.of_settings(file, stored), file)
        return migrated(file, stored)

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
        """Return the tensors, by today's names."""
        stored = (item for file in self.weight_files() for item in load_file(file).items())
        return {RENAMED_TENSORS.get(name, name): values for name, values in stored}

    def load_into(self, module: nn.Module, prefix: str = "", packaged: dict | None = None) -> None:
        """Copy the weights, so that no file stays mapped. `packaged` holds any that it lacks."""
        weights = {name.removeprefix(prefix): x for name, x in self.weights().items()}
        weights = empty_buffers(module) | (packaged or {}) | weights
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
        if not recorded and (layer := legacy.damaged_layer(module)):
            raise InputError(f"it is damaged: the weights of {layer} are partly zeros")


def empty_buffers(module: nn.Module) -> dict[str, Tensor]:
    """Return the buffers without a value. Accelerate takes them for copies, and leaves them out."""
    return {name: values for name, values in module.named_buffers() if not values.numel()}


ENCODER = "encoder."  # How the names of its tensors begin, in a base and in a parser.
Module = TypeVar("Module", Base, Parser)


def load(name: Location | None) -> tuple[Classifier, TextEncoder]:
    """Open a classifier in a folder or on the Hub. None is the one in the package."""
    files = SavedFiles(find_model(name or SHIPPED_MODEL))
    with explaining(f"cannot load the model {files.name}"):
        _check_type(files, "hsk")
        with torch.random.fork_rng([]):  # The random start is overwritten, and must draw nothing.
            model = Classifier(config := ModelConfig.from_stored(files.config))
        files.load_into(model, packaged=packaged_weights() if config.uses_packaged_weights else {})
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


def packaged_weights() -> dict[str, Tensor]:
    """Return the package's base and parser, which its classifiers store only if changed."""
    return _shipped(SHIPPED_BASE) | _shipped(SHIPPED_PARSER)


def packaged_encoder(config: dict) -> dict[str, Tensor]:
    """The package's parser does not store its encoder, which is that of the package's base."""
    if not config.get("uses_packaged_weights"):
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

    def load(self, name: Location | None = None) -> Module:
        """`name` is a folder or a Hub id; None is the one in the package."""
        files = SavedFiles(find_model(name or self.shipped, self.noun))
        with explaining(f"cannot load the {self.noun} {files.name}"):
            _check_type(files, self.model_type)
            module = self.build(files.config["shape"])
            files.load_into(module, module.prefix, packaged_encoder(files.config))
        return module.eval()

    def save(
        self, module: Module, folder: Path, half: bool = False, without_encoder: bool = False
    ) -> None:
        """Write a folder. A parser that is saved `without_encoder` loads the package's."""
        folder.mkdir(parents=True, exist_ok=True)
        state = {
            module.prefix + name: (
                values.half() if half and values.is_floating_point() else values
            ).contiguous()
            for name, values in module.state_dict().items()
            if not (without_encoder and name.startswith(ENCODER))
        }
        save_file(state, folder / WEIGHTS, {"format": "pt"})
        config = {"model_type": self.model_type, "format_version": FORMAT_VERSION}
        borrowed = {"uses_packaged_weights": True} if without_encoder else {}
        write_config(folder, config | {"shape": module.shape} | borrowed)


BASE = SavedModule("base", Base, SHIPPED_BASE)
PARSER = SavedModule("parser", parser_of, SHIPPED_PARSER)


def parser_of_base(files: SavedFiles) -> Parser:
    """Return the parser that a base holds, or the package's."""
    if not (shape := files.config.get("parser_shape")):
        return PARSER.load()
    files.load_into(parser := parser_of(shape), Parser.prefix)
    return parser.eval()


def write_config(folder: Path, config: dict) -> None:
    """Write config.json, with the digests of itself and of the weights in `folder`."""
    kept = digests.without_weights(config.get("digests")) | digests.of_settings(CONFIG, config)
    content = config | {"digests": kept | SavedFiles(folder).weight_digests()}
    (folder / CONFIG).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _check_type(files: SavedFiles, wanted: str) -> None:
    if (kind := files.config.get("model_type")) != wanted:
        advice = f"; {NEEDS_TRAINING}" if (kind, wanted) == (BASE.model_type, "hsk") else ""
        raise InputError(f"it is of type {kind!r}, not {wanted!r}{advice}")
