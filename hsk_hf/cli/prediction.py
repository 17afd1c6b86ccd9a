"""`hsk predict`, `serve` and `export`: the ways to get a classifier's answers."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, TextIO

from hsk_hf.cli import flags
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import FOR_LABELS, WITHOUT_PHRASES, output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.saving.locations import model_name
from hsk_hf.text.analyzers.jvm import JavaAnalyzer
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)


def add_predict(parser: Command) -> None:
    flags.add_input(parser, with_texts=True)
    flags.add_output(parser, FOR_LABELS)
    flags.add_model(parser)
    flags.add_evidence_share(parser, excludes="--labels-only")
    parser.add("--labels-only", "leave out the phrases and the evidence, which saves time")
    help = "share the work among the processes of accelerate launch, and resume it after a stop"
    parser.add("--sharded", help)


def run_predict(arguments: Namespace) -> None:
    """Give texts a label, phrases and evidence."""
    name = arguments.format
    if arguments.labels_only and name not in WITHOUT_PHRASES:
        choices = ", ".join(WITHOUT_PHRASES)
        raise InputError(f"the format {name} needs phrases; --labels-only can write {choices}")
    options = {"evidence_share": arguments.evidence_share, "labels_only": arguments.labels_only}
    if arguments.sharded:
        _run_in_shards(arguments, name, options)
        return
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.inference import classify

        answers = classify(model, tokenizer, documents, **options)
        hidden = stream.isatty() or None
        write_answers(progress("Predicting", answers, delay=10, disable=hidden), name, stream)


def write_answers(documents: Iterable[Document], name: str, stream: TextIO) -> None:
    if name == "conllu":  # It needs trees.
        from hsk_hf.inference import parse

        documents = parse(flags.load_parser(None), documents)
    FOR_LABELS[name](documents, stream)


def _run_in_shards(arguments: Namespace, name: str, options: dict[str, Any]) -> None:
    if arguments.input == "-":
        raise InputError("each process reads the input, so it cannot be standard input")
    documents = flags.input_documents(arguments)
    model, tokenizer = flags.load_classifier(arguments.model)
    from hsk_hf.apps.shards import Shards

    output = None if arguments.output in (None, "-") else user_path(arguments.output)
    settings = {name: value for name, value in vars(arguments).items() if name != "given"}
    shards = Shards(output, ascii(settings), model, tokenizer, **options)
    with shards.locked():
        if shards.work_on(documents):
            with output_stream(arguments.output) as stream:
                write_answers(shards.answers(flags.input_documents(arguments)), name, stream)
            shards.remove()


def check_serving(port: int) -> None:
    if not all(map(find_spec, ("fastapi", "httptools", "uvicorn"))):
        raise InputError("serving needs the serve extra: pip install fastapi httptools uvicorn")
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535")


def add_serve(parser: Command) -> None:
    flags.add_model(parser)
    parser.add("--parser MODEL", "for /parse (default: the package's)")
    parser.add("--host HOST", "default: this machine alone", default="127.0.0.1")
    parser.add("--port PORT", "default: 8000", type=int, default=8000)
    parser.add("--token TOKEN", "the bearer token that callers need (default: $HSK_TOKEN)")
    help = "requests that may wait before the next gets 503 (default: 256)"
    parser.add("--queue N", help, type=int, default=256)
    flags.add_language(parser, "en")


def run_serve(arguments: Namespace) -> None:
    """Answer over HTTP, in the shape of the Hugging Face inference API."""
    check_serving(arguments.port)
    token = os.environ.get("HSK_TOKEN") if arguments.token is None else arguments.token
    if token is not None and not token.strip():
        source = "$HSK_TOKEN" if arguments.token is None else "--token"
        raise InputError(f"{source} is empty; give a token, or remove it to let anyone call")
    JavaAnalyzer.is_shared = True
    classifier, parser = flags.load_classifier(arguments.model), flags.load_parser(arguments.parser)
    from hsk_hf.apps.serve.app import Models, serve

    settings = {name: getattr(arguments, name) for name in ("language", "host", "port", "queue")}
    serve(Models(classifier, parser), name=model_name(arguments.model), token=token, **settings)


def add_export(parser: Command) -> None:
    parser.add("--out DIR", "a new or an empty folder", required=True)
    flags.add_model(parser)
    help = "keep predict.py's layers in 32 bits, which is slower (default: most have 8)"
    parser.add("--exact", help)
    parser.add("--evidence", "model.onnx gives `evidence` too")


def run_export(arguments: Namespace) -> None:
    """Write a model as a folder that runs without torch or Java."""
    from hsk_hf.export.folder import export_onnx

    export = export_onnx(arguments.model, arguments.out, arguments.evidence, arguments.exact)
    if not export.stands_alone:
        logger.warning(
            "this model needs the analyser %s for every text, so the folder has no predict.py, and "
            "model.onnx needs hsk_hf's tokenizer; a model trained with today's defaults needs none",
            export.config.analyzer,
        )
