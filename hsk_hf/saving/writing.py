"""Write a model whole: its weights, its tokenizer, the shim for remote code, and its card."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader
from safetensors.torch import save_file
from torch import Tensor

from hsk_hf.config import FORMAT_VERSION, VOCABULARY_FILE, JsonObject
from hsk_hf.io.writers.terminal import barred
from hsk_hf.model.base import Base
from hsk_hf.model.parser import Parser
from hsk_hf.options import Location
from hsk_hf.saving.folders import Record, is_our_card
from hsk_hf.saving.loading import (
    BASE,
    PARSER,
    SavedFiles,
    explaining,
    load,
    load_tokenizer,
    parser_of_base,
    write_config,
)
from hsk_hf.saving.locations import (
    AUTO_MAP,
    CARD,
    CONFIG,
    CURVES,
    RESULTS,
    SHIM,
    SHIPPED_BASE,
    TOKENIZER_CONFIG,
    WEIGHTS,
    find_model,
    shipped_name,
    write_shim,
)
from hsk_hf.text.display import printable

BASE_FILES = (CONFIG, WEIGHTS, VOCABULARY_FILE, TOKENIZER_CONFIG, f"{SHIM}.py", CARD)


def save_base(base: Base, folder: Path, source: Location | None = None) -> None:
    """Write a base as a pretrained model, which the Auto classes open.

    The parser and the tokenizer are those of the base `source`, or else the package's.
    """
    files = SavedFiles(find_model(source or SHIPPED_BASE, "base"))
    with explaining(f"cannot load the base {files.name}"):
        parser = parser_of_base(files)
        has_tokenizer = files.has(TOKENIZER_CONFIG)
        _copy_tokenizer(files if has_tokenizer else SavedFiles(SHIPPED_BASE), folder)
    weights = base.state_dict(prefix=Base.prefix) | parser.state_dict(prefix=Parser.prefix)
    config = {"model_type": BASE.model_type, "format_version": FORMAT_VERSION}
    _write_model(folder, weights, config | {"shape": base.shape, "parser_shape": parser.shape})
    write_plain_card(folder, "An HS-K base", config)


def write_whole(name: Location, folder: Path, title: str) -> None:
    """Check a saved or shipped classifier, base or parser, and write a copy that borrows nothing.

    Of the other files beside it, only our card, curves and results are copied. A model without a
    card gets one with this `title`.
    """
    files = SavedFiles(source := find_model(name))
    with explaining(f"cannot load the model {source}"):
        kind = files.config.get("model_type")
    config: object = files.config
    if kind == BASE.model_type:
        save_base(BASE.load(name), folder, name)
    elif kind == PARSER.model_type:
        PARSER.save(PARSER.load(name), folder)
    else:
        model, _ = load(name)
        _copy_tokenizer(files, folder)
        whole = {"uses_packaged_weights": False, "dtype": "float32"}
        _write_model(folder, model.state_dict(), files.config | whole)
        config = model.config
    write_plain_card(folder, title, config, shipped_name(source))
    recorded = Record.read(Path(source)).files
    for file in (CARD, CURVES, RESULTS) if is_our_card(Path(source, CARD)) else (RESULTS,):
        if file in recorded:
            shutil.copyfile(Path(source, file), folder / file)


def _copy_tokenizer(files: SavedFiles, folder: Path) -> None:
    write_shim(folder)
    for file in (TOKENIZER_CONFIG, *load_tokenizer(files).files):
        shutil.copyfile(files.path(file), folder / file)


def _write_model(folder: Path, weights: dict[str, Tensor], config: JsonObject) -> None:
    contiguous = {name: values.contiguous() for name, values in weights.items()}
    save_file(contiguous, folder / WEIGHTS, {"format": "pt"})
    write_config(folder, config | {"auto_map": AUTO_MAP})


def write_plain_card(
    folder: Path,
    title: str,
    config: object,
    shipped: str | None = None,
    tags: Sequence[str] = (),
) -> None:
    """Write the card of a model whose training is not known.

    `config` is a classifier's, a base's or a parser's, as an object or as stored. `shipped` names
    the package's model that it is.
    """
    render_card(folder, "plain.md.jinja", name=title, config=config, shipped=shipped, tags=tags)


def render_card(folder: Path, template: str, **values: object) -> None:
    environment = Environment(loader=PackageLoader("hsk_hf.training"), trim_blocks=True)
    environment.filters |= {"literal": escape_markdown, "barred": barred}
    card = environment.get_template(template).render(**values)
    (folder / CARD).write_text(card.rstrip() + "\n", encoding="utf-8", errors="replace")


def escape_markdown(text: object) -> str:
    """Return a user's text so that Markdown finds no markup in it."""
    return re.sub(r"([\\`*_\[\]<>|#&~$!])", r"\\\1", printable(str(text)))
