"""The command `report`."""

from argparse import Namespace

from hsk_hf.cli import flags
from hsk_hf.cli.flags import Command
from hsk_hf.cli.opinions import add_opinion_flags, opinion_options
from hsk_hf.cli.output import output_stream, show
from hsk_hf.io.dates import ORDERS, PERIODS
from hsk_hf.io.files import user_path


def add_report(parser: Command) -> None:
    flags.add_input(parser, with_labels=True)
    flags.add_model(parser, "sentiment or news-topics, whichever is surer of these texts")
    parser.add("--output PAGE.html", required=True)
    parser.add("--by COLUMN...", "also count by this column, or by its dates; it can be repeated")
    help = "what the dates under --by are counted by (default: what gives at most 40 periods)"
    parser.add("--period", help, choices=PERIODS, needs="--by", excludes="--date-order none")
    add_opinion_flags(parser)
    help = "a table of texts drawn at random from the input, with a person's labels"
    parser.add("--checked FILE", f"{help}; the totals then get intervals")
    help = "also put this column in the page, which otherwise has only the texts and --by"
    parser.add("--keep COLUMN...", help)
    parser.add("--no-mask", "leave phone, card and identity numbers and e-mail addresses readable")
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add("--date-order", help, choices=(*ORDERS, "none"), needs="--by")
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add("--time-zone ZONE", help, needs="--by", excludes="--date-order none")
    flags.add_language(parser)
    parser.add("--title TEXT", "default: the name of the input")
    flags.add_evidence_share(parser)
    parser.add("--json", "also print the figures")


def run_report(arguments: Namespace) -> None:
    """Write one HTML page that sums up the predictions for a file."""
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        flags.start_analyzer(arguments.model)
        from hsk_hf.apps.report.findings import Report, ReportOptions

        arguments.opinions = opinion_options(arguments)
        options = ReportOptions(*(getattr(arguments, name) for name in ReportOptions._fields))
        report = Report(arguments.input, documents, flags.read_options(arguments), options)
        report.write(stream, arguments.title or user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)
