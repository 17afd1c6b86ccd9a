"""`hsk train`, `hsk pretrain` and `hsk train-phrases`: the commands that save a model."""

from argparse import Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.options import PhraseOptions, PretrainOptions, TrainOptions
from hsk_hf.text.display import printable


def add_train(parser: Command) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the model is saved")
    flags.add_options(parser, TrainOptions)


def run_train(arguments: Namespace) -> None:
    """Train a model on labelled texts."""
    from hsk_hf.training.recipe import train

    scores = train(arguments.data, arguments.out, **flags.chosen(arguments, TrainOptions))
    if scores:
        how = "By cross-validation" if scores.get("folds", 1) > 1 else "On the validation rows"
        with output_stream(None) as stream:
            print(f"Saved to {printable(arguments.out)}. {how}:", file=stream)
            print(summaries.headline(scores), file=stream)


def add_pretrain(parser: Command) -> None:
    help = "a paragraph per line; it may be .gz, .xz or .bz2"
    parser.add_argument("files", nargs="+", metavar="TEXT_FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the base is saved")
    flags.add_options(parser, PretrainOptions)


def run_pretrain(arguments: Namespace) -> None:
    """Continue the base on unlabelled text, or build one."""
    from hsk_hf.training.pretraining import pretrain

    pretrain(arguments.files, arguments.out, **flags.chosen(arguments, PretrainOptions))


def add_train_phrases(parser: Command) -> None:
    help = "CoNLL-U, text with ' | ' between phrases, or a Label Studio export"
    parser.add_argument("file", metavar="FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the parser is saved")
    flags.add_options(parser, PhraseOptions)
    flags.add_json(parser)


def run_train_phrases(arguments: Namespace) -> None:
    """Adapt the parser to corrected sentences."""
    from hsk_hf.parsing.training import train_phrases

    report = train_phrases(arguments.file, arguments.out, **flags.chosen(arguments, PhraseOptions))
    show(report, summaries.adaptation, arguments.json)
