"""Train a model on labelled texts."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import output_stream
from hsk_hf.options import TrainOptions
from hsk_hf.text.display import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the model is saved")
    flags.add_options(parser, TrainOptions)


def run(arguments: Namespace) -> None:
    from hsk_hf.training.recipe import train

    scores = train(arguments.data, arguments.out, **flags.chosen(arguments, TrainOptions))
    if scores:
        how = "By cross-validation" if scores.get("folds", 1) > 1 else "On the validation rows"
        with output_stream(None) as stream:
            print(f"Saved to {printable(arguments.out)}. {how}:", file=stream)
            print(summaries.headline(scores), file=stream)
