"""Write one HTML page that sums up the predictions for a file."""

from argparse import ArgumentParser, Namespace
from collections import deque

from hsk_hf.cli import flags
from hsk_hf.cli.output import output_stream, show
from hsk_hf.data.dates import ORDERS
from hsk_hf.data.files import user_path
from hsk_hf.data.headings import find_heading
from hsk_hf.data.table import cell_of
from hsk_hf.errors import InputError
from hsk_hf.text.display import progress


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    flags.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PAGE.html")
    parser.add_argument("--by", metavar="COLUMN", help="also count by this column, or by its dates")
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add_argument("--date-order", choices=(*ORDERS, "none"), help=help)
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add_argument("--time-zone", metavar="ZONE", help=help)
    help = "the language that the page opens in (default: ko)"
    parser.add_argument("--language", choices=("ko", "en"), default="ko", help=help)
    flags.add_evidence_share(parser)
    parser.add_argument("--json", action="store_true", help="also print the totals and key phrases")


def run(arguments: Namespace) -> None:
    if not (documents := deque(flags.input_documents(arguments))):
        raise InputError(f"{arguments.input} has no rows")
    columns = list(documents[0].cells)
    by = arguments.by and find_heading(arguments.input, columns, arguments.by, "--by")
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.analysis.periods import groups_of
        from hsk_hf.analysis.report import Report
        from hsk_hf.inference import classify

        # Before predicting, since the dates may be refused.
        cells = [cell_of(document.cells, by) for document in documents if by]
        groups = groups_of(cells, by or "", arguments.date_order, arguments.time_zone)
        rows = (documents.popleft() for _ in range(len(documents)))  # Frees each row's analysis.
        found = classify(
            model, tokenizer, rows, evidence_share=arguments.evidence_share, with_morphemes=True
        )
        report = Report(progress("Predicting", found), by, groups)
        report.write(stream, user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)
