"""`hsk discover` and `hsk report`: what a file of texts is about."""

import logging
from argparse import Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.io.dates import ORDERS
from hsk_hf.io.files import user_path
from hsk_hf.io.labels import read_names
from hsk_hf.io.writers.tables import SHEETS, write_records
from hsk_hf.options import ReadOptions, check_seed

logger = logging.getLogger(__name__)

FORMATS = ("text", "jsonl", "json", *SHEETS)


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
    check_seed(arguments.seed)
    names, documents = read_names(arguments.name), list(flags.input_documents(arguments))
    from hsk_hf.apps.discover import discover

    texts = [document.text for document in documents]
    with output_stream(arguments.output) as stream:
        discovery = discover(texts, names, arguments.topics, arguments.seed)
        summary = summaries.groups(discovery.groups)
        if arguments.format == "text":
            print(summary, file=stream)
        else:
            choices = [group["name"] for group in discovery.groups]
            write_records(arguments.format, discovery.records(documents), stream, choices)
    if arguments.format != "text":
        for line in summary.splitlines():
            logger.info("%s", line)
    if arguments.out:
        discovery.train(texts, arguments.out, arguments.overwrite, arguments.seed)


def add_report(parser: Command) -> None:
    flags.add_input(parser, with_texts=False, with_labels=True)
    flags.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PAGE.html")
    help = "also count by this column, or by its dates; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    help = "also put this column in the page, which otherwise has only the texts and --by"
    parser.add_argument("--keep", metavar="COLUMN", action="append", default=[], help=help)
    help = "leave phone, card and identity numbers and e-mail addresses readable"
    parser.add_argument("--no-mask", action="store_true", help=help)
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
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        flags.start_analyzer(arguments.model)
        from hsk_hf.apps.report.findings import Report, ReportOptions

        options = ReportOptions(**{x: getattr(arguments, x) for x in ReportOptions._fields})
        read_options = ReadOptions(**flags.chosen(arguments, ReadOptions))
        report = Report(arguments.input, documents, read_options, options)
        report.write(stream, arguments.title or user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)
