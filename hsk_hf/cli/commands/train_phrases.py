"""Adapt the parser to corrected sentences."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import show
from hsk_hf.options import PhraseOptions


def add_arguments(parser: ArgumentParser) -> None:
    help = "CoNLL-U, text with ' | ' between phrases, or a Label Studio export"
    parser.add_argument("file", metavar="FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the parser is saved")
    flags.add_options(parser, PhraseOptions)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    from hsk_hf.parsing.training import train_phrases

    report = train_phrases(arguments.file, arguments.out, **flags.chosen(arguments, PhraseOptions))
    show(report, summaries.adaptation, arguments.json)
