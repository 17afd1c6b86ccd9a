"""Write one HTML page that sums up the predictions for a file."""

from argparse import ArgumentParser, Namespace
from collections import deque
from typing import Any

from hsk_hf.cli import flags
from hsk_hf.cli.output import output_stream, show
from hsk_hf.errors import InputError
from hsk_hf.io.dates import ORDERS
from hsk_hf.io.files import user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.table import cell_of
from hsk_hf.options import ReadOptions
from hsk_hf.saving.locations import RESULTS, SHIPPED_MODEL, find_model, model_name, read_object
from hsk_hf.text.display import progress


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    flags.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PAGE.html")
    help = "also count by this column, or by its dates; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add_argument("--date-order", choices=(*ORDERS, "none"), help=help)
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add_argument("--time-zone", metavar="ZONE", help=help)
    flags.add_language(parser)
    parser.add_argument("--title", metavar="TEXT", help="default: the name of the input")
    help = "names and terms for the phrases, as for hsk parse"
    parser.add_argument("--dictionary", metavar="FILE", help=help)
    flags.add_evidence_share(parser)
    parser.add_argument("--json", action="store_true", help="also print the totals and key phrases")


def run(arguments: Namespace) -> None:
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
