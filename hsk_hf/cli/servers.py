"""`hsk label` and `hsk serve`: the commands that listen on a port."""

import os
from argparse import Namespace
from importlib.util import find_spec

from hsk_hf.cli import flags
from hsk_hf.cli.command import Command
from hsk_hf.errors import InputError
from hsk_hf.io.labels import read_names
from hsk_hf.options import ReadOptions
from hsk_hf.saving.locations import model_name
from hsk_hf.text.analyzers.jvm import JavaAnalyzer


def check_serving(port: int) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("serving needs the serve extra: pip install fastapi uvicorn")
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535")


def add_label(parser: Command) -> None:
    flags.add_input(parser, with_texts=False, with_labels=True)
    help = "where your choices, the model and the report are kept; name it again to go on"
    parser.add_argument("--out", required=True, metavar="DIR", help=help)
    flags.add_names(parser)
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    help = "the report also counts by this column, or by its dates; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    flags.add_language(parser)


def run_label(arguments: Namespace) -> None:
    """Label a file on a page in your browser, while a model learns from your choices."""
    check_serving(arguments.port)
    names, documents = read_names(arguments.name), list(flags.input_documents(arguments))
    from hsk_hf.apps.label.app import label

    options = ReadOptions(**flags.chosen(arguments, ReadOptions))
    settings = {name: getattr(arguments, name) for name in ("out", "by", "language", "port")}
    label(arguments.input, documents, options, names=names, **settings)


def add_serve(parser: Command) -> None:
    flags.add_model(parser)
    parser.add_argument("--parser", metavar="MODEL", help="for /parse (default: the package's)")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine alone")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--token", help="the bearer token that callers need (default: $HSK_TOKEN)")
    help = "requests that may wait before the next gets 503 (default: 256)"
    parser.add_argument("--queue", type=int, default=256, metavar="N", help=help)
    flags.add_language(parser, "en")


def run_serve(arguments: Namespace) -> None:
    """Answer over HTTP, in the shape of the Hugging Face inference API."""
    check_serving(arguments.port)
    if arguments.queue < 1:
        raise InputError("--queue must be above 0")
    token = os.environ.get("HSK_TOKEN") if arguments.token is None else arguments.token
    if token is not None and not token.strip():
        source = "$HSK_TOKEN" if arguments.token is None else "--token"
        raise InputError(f"{source} is empty; give a token, or remove it to let anyone call")
    JavaAnalyzer.is_shared = True
    classifier, parser = flags.load_classifier(arguments.model), flags.load_parser(arguments.parser)
    from hsk_hf.apps.serve.app import Models, serve

    settings = {name: getattr(arguments, name) for name in ("language", "host", "port", "queue")}
    serve(Models(classifier, parser), name=model_name(arguments.model), token=token, **settings)
