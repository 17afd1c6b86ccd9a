"""Choose the unlabelled rows that are most worth labelling next."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags
from hsk_hf.cli.commands.predict import write_answers
from hsk_hf.cli.output import output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.writers.formats import FOR_LABELS, choose_format
from hsk_hf.io.writers.sheets import write_for_labelling


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    flags.add_model(parser, "none; the labels are then left blank")
    parser.add_argument("--rows", type=int, default=100, metavar="N", help="default: 100")
    flags.add_output(parser, FOR_LABELS)


def run(arguments: Namespace) -> None:
    if arguments.rows < 1:
        raise InputError(f"--rows must be above 0, not {arguments.rows}")
    name = choose_format(arguments.format, arguments.output, FOR_LABELS)
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.apps.suggest import suggest

        has_model = arguments.model is not None
        found = suggest(model, tokenizer, list(documents), arguments.rows, has_model)
        if name == "xlsx":
            write_for_labelling(found, model.config.labels if has_model else [], stream)
        else:
            write_answers(found, name, stream)
