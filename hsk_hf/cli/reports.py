"""`hsk discover` and `hsk report`: what a file of texts is about."""

import logging
import random
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from typing import Any

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.errors import InputError
from hsk_hf.io.dates import ORDERS
from hsk_hf.io.files import user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.table import cell_of
from hsk_hf.io.writers.json_lines import out_of_the_way
from hsk_hf.io.writers.records import SHEETS, write_records
from hsk_hf.options import ReadOptions, check_seed
from hsk_hf.saving.locations import RESULTS, SHIPPED_MODEL, find_model, model_name, read_object
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

FORMATS = ("text", "jsonl", "json", *SHEETS)
TRAINING_ROWS = 10_000  # More of the model's own guesses teach it nothing.


def add_discover(parser: Command) -> None:
    flags.add_input(parser, with_texts=False)
    help = "how many groups to find, beside the rest (default: up to 10)"
    parser.add_argument("--topics", type=int, metavar="N", help=help)
    flags.add_names(parser)
    parser.add_argument("--out", metavar="DIR", help="also save a model that gives these labels")
    parser.add_argument(
        "--overwrite", action="store_true", needs="--out", help="replace a model in DIR"
    )
    parser.add_argument("--seed", type=int, default=42, metavar="N", help="fixes the groups")
    flags.add_output(parser, FORMATS)


def run_discover(arguments: Namespace) -> None:
    """Group texts that have no labels, or label them from the names of your classes."""
    name = arguments.format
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


def add_report(parser: Command) -> None:
    flags.add_input(parser, with_texts=False, with_labels=True)
    flags.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PAGE.html")
    help = "also count by this column, or by its dates; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add_argument("--date-order", choices=(*ORDERS, "none"), needs="--by", help=help)
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add_argument(
        "--time-zone", metavar="ZONE", needs="--by", excludes="--date-order none", help=help
    )
    flags.add_language(parser)
    parser.add_argument("--title", metavar="TEXT", help="default: the name of the input")
    help = "names and terms for the phrases, as for hsk parse"
    parser.add_argument("--dictionary", metavar="FILE", help=help)
    flags.add_evidence_share(parser)
    parser.add_argument("--json", action="store_true", help="also print the totals and key phrases")


def run_report(arguments: Namespace) -> None:
    """Write one HTML page that sums up the predictions for a file."""
    if not (documents := deque(flags.input_documents(arguments))):
        raise InputError(f"{arguments.input} has no rows")
    columns = list(documents[0].cells)
    by = dict.fromkeys(find_heading(arguments.input, columns, x, "--by") for x in arguments.by)
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.apps.report.findings import ModelFacts, Report
        from hsk_hf.apps.report.periods import groupings_of
        from hsk_hf.apps.report.polarity import polarities
        from hsk_hf.inference import classify, parse
        from hsk_hf.io.labels import given_labels

        # Before predicting, since the dates may be refused.
        cells = {name: [cell_of(one.cells, name) for one in documents] for name in by}
        groupings = groupings_of(cells, arguments.date_order, arguments.time_zone)
        options = ReadOptions(**flags.chosen(arguments, ReadOptions))
        given = given_labels(arguments.input, documents, options, model.config)
        rows = (documents.popleft() for _ in range(len(documents)))  # Frees each row's analysis.
        found = classify(model, tokenizer, rows, evidence_share=arguments.evidence_share)
        parsed = parse(flags.load_parser(None), found, "sejong", dictionary=arguments.dictionary)
        validation = _validation(find_model(arguments.model or SHIPPED_MODEL))
        facts = ModelFacts(model_name(arguments.model), model.config, validation)
        report = Report(progress("Predicting", parsed), groupings, given, facts, polarities)
        report.write(stream, arguments.title or user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)


def _validation(model: str) -> dict[str, Any]:
    """Scores against another model's labels tell nothing of the truth."""
    from hsk_hf.saving.loading import SavedFiles, explaining

    with explaining(f"cannot read the scores of {model}"):
        files = SavedFiles(model)
        results = read_object(files.path(RESULTS)) if files.has(RESULTS) else {}
    return {} if results.get("model_labelled") else results.get("validation", {})
