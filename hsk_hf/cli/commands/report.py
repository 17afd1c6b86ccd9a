"""Write one HTML page that sums up the predictions for a file."""

import itertools
from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags
from hsk_hf.cli.output import output_stream, show
from hsk_hf.data.files import user_path
from hsk_hf.data.headings import find_heading
from hsk_hf.errors import InputError
from hsk_hf.text.display import progress


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=False)
    flags.add_model(parser)
    parser.add_argument("--output", required=True, metavar="PAGE.html")
    parser.add_argument("--by", metavar="COLUMN", help="also count by this column, or by its dates")
    help = "the language that the page opens in (default: ko)"
    parser.add_argument("--language", choices=("ko", "en"), default="ko", help=help)
    flags.add_evidence_share(parser)
    parser.add_argument("--json", action="store_true", help="also print the totals and key phrases")


def run(arguments: Namespace) -> None:
    documents = flags.input_documents(arguments)
    if (first := next(documents, None)) is None:
        raise InputError(f"{arguments.input} has no rows")
    by = arguments.by and find_heading(arguments.input, list(first.cells), arguments.by, "--by")
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.analysis.report import Report
        from hsk_hf.inference import classify

        rows = itertools.chain([first], documents)
        found = classify(model, tokenizer, rows, evidence_share=arguments.evidence_share)
        report = Report(progress("Predicting", found), by)
        report.write(stream, user_path(arguments.input).name, arguments.language)
    if arguments.json:
        show(report.summary(), str, as_json=True)
