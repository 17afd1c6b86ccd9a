"""Continue the base on unlabelled text, or build one."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags
from hsk_hf.options import PretrainOptions


def add_arguments(parser: ArgumentParser) -> None:
    help = "a paragraph per line; it may be .gz, .xz or .bz2"
    parser.add_argument("files", nargs="+", metavar="TEXT_FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the base is saved")
    flags.add_options(parser, PretrainOptions)


def run(arguments: Namespace) -> None:
    from hsk_hf.training.pretraining import pretrain

    pretrain(arguments.files, arguments.out, **flags.chosen(arguments, PretrainOptions))
