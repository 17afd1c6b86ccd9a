"""The command `report`."""

import logging
from argparse import Namespace

from hsk_hf.cli import flags
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.io.dates import ORDERS
from hsk_hf.io.files import user_path

logger = logging.getLogger(__name__)


def add_report(parser: Command) -> None:
    flags.add_input(parser, with_labels=True)
    flags.add_model(parser)
    parser.add("--output PAGE.html", required=True)
    parser.add("--by COLUMN...", "also count by this column, or by its dates; it can be repeated")
    help = "also put this column in the page, which otherwise has only the texts and --by"
    parser.add("--keep COLUMN...", help)
    parser.add("--no-mask", "leave phone, card and identity numbers and e-mail addresses readable")
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add("--date-order", help, choices=(*ORDERS, "none"), needs="--by")
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add("--time-zone ZONE", help, needs="--by", excludes="--date-order none")
    flags.add_language(parser)
    parser.add("--title TEXT", "default: the name of the input")
    parser.add("--dictionary FILE", "names and terms for the phrases, as for hsk parse")
    flags.add_evidence_share(parser)
    parser.add("--json", "also print the totals and key phrases")


def run_report(arguments: Namespace) -> None:
    """Write one HTML page that sums up the predictions for a file."""
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        flags.start_analyzer(arguments.model)
        from hsk_hf.apps.report.findings import Report, ReportOptions

        options = ReportOptions(**{x: getattr(arguments, x) for x in ReportOptions._fields})
        report = Report(arguments.input, documents, flags.read_options(arguments), options)
        report.write(stream, arguments.title or user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)
