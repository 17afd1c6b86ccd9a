"""Score a model's labels."""

from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import show
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.texts import EVALUATION_SPLITS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    flags.add_options(parser, ReadOptions)
    flags.add_model(parser)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    model, tokenizer = flags.load_classifier(arguments.model)
    from hsk_hf.data.corpus import read_corpus
    from hsk_hf.evaluation import evaluate_labels

    arguments.label_separator = arguments.label_separator or model.config.label_separator
    options = ReadOptions(**flags.chosen(arguments, ReadOptions))
    corpus = read_corpus(arguments.data, options, EVALUATION_SPLITS, model.task)
    show(evaluate_labels(model, tokenizer, corpus), summaries.labels, arguments.json)
