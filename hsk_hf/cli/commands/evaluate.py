"""Score a model's labels, or compare several models."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import show
from hsk_hf.options import ReadOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    flags.add_options(parser, ReadOptions)
    help = "a folder or a Hub id (default: news-topics); repeat it to compare with the first"
    parser.add_argument("--model", action="append", help=help)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    first, *others = arguments.model or [None]
    flags.start_analyzer(first)
    from hsk_hf.evaluation import evaluate

    options = flags.chosen(arguments, ReadOptions)
    scores = evaluate(arguments.model if others else first, arguments.data, **options)
    show(scores, summaries.comparison if others else summaries.labels, arguments.json)
