"""The flags that several commands share, and the inputs and models that those flags name.

Modules that import torch are imported inside functions, so that help and errors come at once.
"""

import dataclasses
import os
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from hsk_hf.cli.command import Command
from hsk_hf.errors import InputError
from hsk_hf.io.readers import EVALUATION_SPLITS, read_documents
from hsk_hf.options import Conditions, Options, ReadOptions, flag_of
from hsk_hf.saving.locations import SHIPPED_MODEL, TOKENIZER_CONFIG, model_folder, read_object
from hsk_hf.text.analyzers import kkma
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_texts

if TYPE_CHECKING:
    from hsk_hf.model.hsk import Classifier
    from hsk_hf.model.parser import Parser
    from hsk_hf.text.tokenizer import Tokenizer

DATA_HELP = "a table (CSV, TSV, JSON, Parquet, xlsx), an archive, a folder or a dataset's Hub id"


def add_options(
    parser: Command,
    options: type[Options],
    without: Collection[str] = (),
    needs: Conditions = (),
) -> None:
    """Add a flag for each field of a dataclass, under its group's title in the help."""
    for field in dataclasses.fields(options):
        if field.name not in without:
            settings = {"needs": needs, **field.metadata}
            settings.pop("flag", None)
            parser.add_argument(flag_of(field), dest=field.name, default=field.default, **settings)


def chosen(arguments: Namespace, options: type[Options]) -> dict[str, Any]:
    """Return the fields of `options` that the user gave, as keyword arguments."""
    given = (field for field in dataclasses.fields(options) if flag_of(field) in arguments.given)
    return {field.name: getattr(arguments, field.name) for field in given}


def add_model(parser: Command, default: str = "news-topics; sentiment ships too") -> None:
    parser.add_argument("--model", help=f"a folder or a Hub id (default: {default})")


def add_json(parser: Command) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")


def add_input(
    parser: Command, with_texts: bool, what: str = "a text per line", with_labels: bool = False
) -> None:
    """Add --input and the options for reading it. `what` says what a plain file holds."""
    if with_texts:
        parser.add_argument("texts", nargs="*", metavar="TEXT", help="in place of --input")
    else:
        parser.set_defaults(texts=[])
    help = f"{what}, or {DATA_HELP}; - is standard input"
    parser.add_argument("--input", metavar="FILE", required=not with_texts, help=help)
    unused = () if with_labels else ("label_column", "label_separator")
    add_options(parser, ReadOptions, without=unused, needs="--input")


def add_output(parser: Command, formats: Collection[str]) -> None:
    """Add --output and --format. After parsing, `arguments.format` is always one of `formats`."""
    parser.formats = formats
    parser.add_argument("--format", choices=formats, help="default: by --output's suffix, or text")
    parser.add_argument("--output", metavar="FILE", help="default: standard output")


def add_names(parser: Command) -> None:
    help = "a class, or 'NAME: WORDS' with words that describe it; repeat it for each class"
    parser.add_argument("--name", metavar="NAME", action="append", default=[], help=help)


def add_language(parser: Command, default: str = "ko") -> None:
    help = f"the language that the page opens in (default: {default})"
    parser.add_argument("--language", choices=("ko", "en"), default=default, help=help)


def add_evidence_share(parser: Command, excludes: Conditions = ()) -> None:
    help = "the most of a text's words that its evidence keeps (default: 0.4, up to 40 words)"
    parser.add_argument("--evidence-share", type=float, metavar="S", excludes=excludes, help=help)


def input_documents(arguments: Namespace, with_trees: bool = False) -> Iterator[Document]:
    """Return the texts on the command line, or the rows of --input."""
    if bool(arguments.texts) == (arguments.input is not None):
        raise InputError("give either texts or --input FILE (- is standard input)")
    if arguments.texts:
        return map(Document, check_texts(arguments.texts))
    options = ReadOptions(**chosen(arguments, ReadOptions))
    return read_documents(arguments.input, options, EVALUATION_SPLITS, with_trees)


def start_analyzer(model: str | None) -> None:
    """Start Kkma if the model needs it, so that it loads its dictionary while torch loads."""
    stored = read_object(model_folder(model or SHIPPED_MODEL) / TOKENIZER_CONFIG)
    if stored and stored.get("analyzes", True) and stored.get("analyzer", "kkma") == "kkma":
        kkma.start()


def load_classifier(name: str | None) -> "tuple[Classifier, Tokenizer]":
    """Load a model and its tokenizer onto the best device."""
    start_analyzer(name)
    from hsk_hf.inference import load_to_run

    return load_to_run(name)


def load_parser(name: str | None) -> "Parser":
    """Load a parser onto the best device."""
    from hsk_hf.inference import best_device
    from hsk_hf.saving.loading import PARSER

    return PARSER.load(name).to(best_device())


def quieten_transformers() -> None:
    """Turn off the progress bars and loading reports, which would bury a one-line error."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    if "transformers" in sys.modules:  # It has read those variables already.
        from transformers.utils.logging import disable_progress_bar, set_verbosity_error

        set_verbosity_error()
        disable_progress_bar()
