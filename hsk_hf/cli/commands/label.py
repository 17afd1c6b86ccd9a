"""Label a file on a page in your browser, while a model learns from your choices."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hsk_hf.cli import flags
from hsk_hf.errors import InputError
from hsk_hf.io.files import unused_folder, user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.page import page_text
from hsk_hf.io.writing import locked
from hsk_hf.options import ReadOptions


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    help = "where your choices, the model and the report are kept; name it again to go on"
    parser.add_argument("--out", required=True, metavar="DIR", help=help)
    flags.add_names(parser)
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    help = "the report also counts by this column, or by its dates; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    flags.add_language(parser)


def run(arguments: Namespace) -> None:
    flags.check_serving(arguments.port)
    if not (documents := list(flags.input_documents(arguments))):
        raise InputError(f"{arguments.input} has no rows")
    columns = list(documents[0].other_cells)
    by = [find_heading(arguments.input, columns, name, "--by") for name in arguments.by]
    from hsk_hf.apps.label.app import create_app
    from hsk_hf.apps.label.choices import FILE, Choices
    from hsk_hf.apps.label.results import Training
    from hsk_hf.apps.label.session import Session, check_rows
    from hsk_hf.apps.serve import listen, run_app
    from hsk_hf.io.labels import given_labels
    from hsk_hf.text.names import read_names

    names, texts = read_names(arguments.name), [document.text for document in documents]
    folder, title = user_path(arguments.out), user_path(arguments.input).name
    check_rows(texts)
    if not (folder / FILE).exists():
        unused_folder(arguments.out)
    with (
        listen("127.0.0.1", arguments.port) as listener,
        locked(folder, f"{folder} is open in another hsk label"),
    ):
        choices = Choices(folder, texts)
        if len(choices) == 1:
            options = ReadOptions(**flags.chosen(arguments, ReadOptions))
            choices.begin(names, given_labels(arguments.input, documents, options, None))
        elif names:
            choices.begin(names, [])
        report: list[Any] = [f"--language={arguments.language}", *(f"--by={name}" for name in by)]
        training, page = (
            Training(folder, title, report),
            page_text("label", {}, title, arguments.language),
        )
        try:
            run_app(
                create_app(Session(texts, choices), documents, training, folder, page), listener
            )
        finally:
            training.stop()
