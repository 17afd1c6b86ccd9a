"""Group texts that have no labels, or label them from the names of your classes."""

import logging
import random
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import output_stream
from hsk_hf.io.writers.formats import choose_format
from hsk_hf.io.writers.json_lines import out_of_the_way
from hsk_hf.io.writers.records import SHEETS, write_records
from hsk_hf.options import check_seed
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

FORMATS = ("text", "jsonl", "json", *SHEETS)
TRAINING_ROWS = 10_000  # More of the model's own guesses teach it nothing.


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    help = "how many groups to find, beside the rest (default: up to 10)"
    parser.add_argument("--topics", type=int, metavar="N", help=help)
    flags.add_names(parser)
    parser.add_argument("--out", metavar="DIR", help="also save a model that gives these labels")
    parser.add_argument("--overwrite", action="store_true", help="replace a model in DIR")
    parser.add_argument("--seed", type=int, default=42, metavar="N", help="fixes the groups")
    flags.add_output(parser, FORMATS)


def run(arguments: Namespace) -> None:
    name = choose_format(arguments.format, arguments.output, FORMATS)
    check_seed(arguments.seed)
    documents = list(flags.input_documents(arguments))
    from hsk_hf.apps.discover import discover
    from hsk_hf.text.names import read_names

    with output_stream(arguments.output) as stream:
        names = read_names(arguments.name)
        found = discover([one.text for one in documents], names, arguments.topics, arguments.seed)
        records = _records(documents, found.labels, found.fits)
        if name == "text":
            print(summaries.groups(found.groups), file=stream)
        else:
            write_records(name, records, stream, [one["name"] for one in found.groups])
    if name != "text":
        for line in summaries.groups(found.groups).splitlines():
            logger.info("%s", line)
    if arguments.out:
        _save_model(documents, found.labels, arguments)


def _records(documents: list[Document], labels: list[Any], fits: list[float]) -> Iterator[dict]:
    for document, label, fit in zip(documents, labels, fits, strict=True):
        ours = {"text": document.text, "label": label, "fit": round(fit, 2)}
        yield out_of_the_way(document.other_cells, ours) | ours


def _save_model(documents: list[Document], labels: list[Any], arguments: Namespace) -> None:
    import pandas

    from hsk_hf.training.recipe import train

    rows = [(one.text, label) for one, label in zip(documents, labels, strict=True) if label]
    drawn = random.Random(arguments.seed).sample(rows, min(len(rows), TRAINING_ROWS))
    options = {"overwrite": arguments.overwrite, "seed": arguments.seed, "model_labelled": True}
    train(pandas.DataFrame(drawn, columns=["text", "label"]), arguments.out, **options)
    logger.info("saved the model to %s; label some rows to learn how good it is", arguments.out)
