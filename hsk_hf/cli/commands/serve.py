"""Answer over HTTP, in the shape of the Hugging Face inference API."""

import os
from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags
from hsk_hf.errors import InputError
from hsk_hf.io.page import page_text
from hsk_hf.saving.locations import model_name
from hsk_hf.text.analyzers.jvm import JavaAnalyzer
from hsk_hf.text.words import MAX_TEXT_LENGTH


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    parser.add_argument("--parser", metavar="MODEL", help="for /parse (default: the package's)")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine alone")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--token", help="the bearer token that callers need (default: $HSK_TOKEN)")
    help = "requests that may wait before the next gets 503 (default: 256)"
    parser.add_argument("--queue", type=int, default=256, metavar="N", help=help)
    flags.add_language(parser, "en")


def run(arguments: Namespace) -> None:
    flags.check_serving(arguments.port)
    if arguments.queue < 1:
        raise InputError("--queue must be above 0")
    token = os.environ.get("HSK_TOKEN") if arguments.token is None else arguments.token
    if token is not None and not token.strip():
        source = "$HSK_TOKEN" if arguments.token is None else "--token"
        raise InputError(f"{source} is empty; give a token, or remove it to let anyone call")
    JavaAnalyzer.is_shared = True
    classifier, parser = flags.load_classifier(arguments.model), flags.load_parser(arguments.parser)
    from hsk_hf.apps.serve import serve

    about = {"needsToken": bool(token), "maxLength": MAX_TEXT_LENGTH}
    page = page_text("server", about, model_name(arguments.model), arguments.language)
    serve(classifier, parser, arguments.host, arguments.port, token, arguments.queue, page)
