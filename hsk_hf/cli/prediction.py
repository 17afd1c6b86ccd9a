"""`hsk predict` and `hsk suggest`: a classifier's answers for texts."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any, TextIO

from hsk_hf.cli import flags
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.writers.formats import FOR_LABELS, WITHOUT_PHRASES
from hsk_hf.io.writers.tables import write_csv, write_for_labelling
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document


def add_predict(parser: Command) -> None:
    flags.add_input(parser, with_texts=True)
    flags.add_output(parser, FOR_LABELS)
    flags.add_model(parser)
    flags.add_evidence_share(parser, excludes="--labels-only")
    help = "leave out the phrases and the evidence, which saves time"
    parser.add_argument("--labels-only", action="store_true", help=help)
    help = "share the work among the processes of accelerate launch, and resume it after a stop"
    parser.add_argument("--sharded", action="store_true", help=help)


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


def add_suggest(parser: Command) -> None:
    flags.add_input(parser, with_texts=False)
    flags.add_model(parser, "none; the labels are then left blank")
    parser.add_argument("--rows", type=int, default=100, metavar="N", help="default: 100")
    flags.add_output(parser, FOR_LABELS)


def run_suggest(arguments: Namespace) -> None:
    """Choose the unlabelled rows that are most worth labelling next."""
    if arguments.rows < 1:
        raise InputError(f"--rows must be above 0, not {arguments.rows}")
    name = arguments.format
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.apps.suggest import suggest

        has_model = arguments.model is not None
        answers = suggest(model, tokenizer, list(documents), arguments.rows, has_model)
        if name == "xlsx":
            write_for_labelling(answers, model.config.labels if has_model else [], stream)
        elif name in ("csv", "tsv"):
            write_csv(answers, stream, "," if name == "csv" else "\t", to_check=has_model)
        else:
            write_answers(answers, name, stream)
