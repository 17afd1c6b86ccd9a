"""Arguments that several commands share, and what they lead to."""

import dataclasses
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Any

from hsk_hf.apps.corpus.rows import ParsedRow, parsed_rows
from hsk_hf.errors import InputError
from hsk_hf.io.texts import EVALUATION_SPLITS, read_documents
from hsk_hf.options import ReadOptions, flag_of
from hsk_hf.saving.locations import SHIPPED_MODEL, TOKENIZER_CONFIG, model_folder, read_object
from hsk_hf.text.analyzers import ANALYZERS, kkma
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_texts

DATA_HELP = "a table (CSV, TSV, JSON, Parquet, xlsx), an archive, a folder or a dataset's Hub id"


def add_options(parser: ArgumentParser, options: Any) -> None:
    for field in dataclasses.fields(options):
        settings = {name: value for name, value in field.metadata.items() if name != "flag"}
        parser.add_argument(flag_of(field), dest=field.name, default=field.default, **settings)


def chosen(arguments: Namespace, options: Any) -> dict[str, Any]:
    return {field.name: getattr(arguments, field.name) for field in dataclasses.fields(options)}


def add_model(parser: ArgumentParser, default: str = "news-topics; sentiment ships too") -> None:
    parser.add_argument("--model", help=f"a folder or a Hub id (default: {default})")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")


def add_input(parser: ArgumentParser, with_texts: bool, what: str = "a text per line") -> None:
    if with_texts:
        parser.add_argument("texts", nargs="*", metavar="TEXT")
    else:
        parser.set_defaults(texts=[])
    help = f"{what}, or {DATA_HELP}; - is standard input"
    parser.add_argument("--input", metavar="FILE", required=not with_texts, help=help)
    add_options(parser, ReadOptions)


def add_output(parser: ArgumentParser, formats: Any) -> None:
    parser.add_argument("--format", choices=formats, help="default: by --output's suffix, or text")
    parser.add_argument("--output", metavar="FILE", help="default: standard output")


def add_morphemes(parser: ArgumentParser) -> None:
    help = "what finds the morphemes (default: kiwi)"
    parser.add_argument("--analyzer", choices=ANALYZERS, help=help)
    help = "names and terms for Kiwi, one on each line, and after a tab its tag (default: NNP)"
    parser.add_argument("--dictionary", metavar="FILE", help=help)


def add_corpus(parser: ArgumentParser, scheme: str) -> None:
    """Texts, which are then parsed, or a saved parse."""
    add_input(parser, with_texts=False, what="CoNLL-U or JSONL from hsk parse, a text per line")
    parser.add_argument("--parser", metavar="MODEL", help="for texts (default: the package's)")
    parser.add_argument("--scheme", choices=("ud", "sejong"), help=f"for texts (default: {scheme})")
    parser.add_argument("--presegmented", action="store_true", help="each text is one sentence")
    add_morphemes(parser)


def corpus_rows(arguments: Namespace, scheme: str | None) -> tuple[list[str], Iterator[ParsedRow]]:
    def parsed(documents: Iterable[Document]) -> Iterable[Document]:
        from hsk_hf.inference import parse

        options = {x: getattr(arguments, x) for x in ("presegmented", "analyzer", "dictionary")}
        parser = load_parser(arguments.parser)
        return parse(parser, documents, arguments.scheme or scheme, **options)

    return parsed_rows(input_documents(arguments, with_trees=True), parsed)


def add_names(parser: ArgumentParser) -> None:
    help = "a class, or 'NAME: WORDS' with words that describe it; repeat it for each class"
    parser.add_argument("--name", metavar="NAME", action="append", default=[], help=help)


def add_language(parser: ArgumentParser, default: str = "ko") -> None:
    help = f"the language that the page opens in (default: {default})"
    parser.add_argument("--language", choices=("ko", "en"), default=default, help=help)


def check_serving(port: int) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("serving needs the serve extra: pip install fastapi uvicorn")
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535")


def add_evidence_share(parser: ArgumentParser) -> None:
    help = "the most of a text's words that its evidence keeps (default: 0.4, up to 40 words)"
    parser.add_argument("--evidence-share", type=float, metavar="S", help=help)


def input_documents(arguments: Namespace, with_trees: bool = False) -> Iterator[Document]:
    if bool(arguments.texts) == (arguments.input is not None):
        raise InputError("give either texts or --input FILE (- is standard input)")
    if arguments.texts:
        return map(Document, check_texts(arguments.texts))
    options = ReadOptions(**chosen(arguments, ReadOptions))
    return read_documents(arguments.input, options, EVALUATION_SPLITS, with_trees)


def start_analyzer(model: str | None) -> None:
    """For a model that needs it, Kkma loads its dictionary on another core beside torch."""
    stored = read_object(model_folder(model or SHIPPED_MODEL) / TOKENIZER_CONFIG)
    if stored and stored.get("analyzes", True) and stored.get("analyzer", "kkma") == "kkma":
        kkma.start()


def load_classifier(name: str | None) -> tuple[Any, Any]:
    start_analyzer(name)
    from hsk_hf.inference import load_to_run

    return load_to_run(name)


def load_parser(name: str | None) -> Any:
    from hsk_hf.inference import best_device
    from hsk_hf.saving.loading import PARSER

    return PARSER.load(name).to(best_device())


def quieten_transformers() -> None:
    """Its bars and loading reports would bury a one-line error."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    if "transformers" in sys.modules:  # Too late for those.
        from transformers.utils.logging import disable_progress_bar, set_verbosity_error

        set_verbosity_error()
        disable_progress_bar()
