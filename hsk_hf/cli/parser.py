"""The command's arguments."""

import argparse
import dataclasses
from typing import Any

from hsk_hf import __version__
from hsk_hf.data.options import ReadOptions
from hsk_hf.options import TrainOptions
from hsk_hf.settings import flag_of
from hsk_hf.text.analyzers import ANALYZERS, DEFAULT_ANALYZER

FORMATS = ("text", "jsonl", "csv", "html", "conll", "label-studio")
DATA_HELP = "CSV, TSV, JSON Lines, JSON, Parquet or xlsx, or a dataset's folder or Hub id"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hsk", description="Classify Korean text, and see which phrases decided the label."
    )
    parser.add_argument("--version", action="version", version=f"hsk-hf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    train = command("train", "train a model on labelled texts")
    train.add_argument("data", metavar="DATA", help=DATA_HELP)
    train.add_argument("--out", required=True, metavar="DIR", help="where the model is saved")
    _add_options(train, TrainOptions)

    predict = command("predict", "give texts a label and phrases")
    predict.add_argument("texts", nargs="*", metavar="TEXT")
    predict.add_argument(
        "--input", metavar="FILE", help=f"a text per line, {DATA_HELP}; - is standard input"
    )
    predict.add_argument("--format", choices=FORMATS, help="default: by --output's suffix, or text")
    predict.add_argument("--output", metavar="FILE", help="default: standard output")
    _add_options(predict, ReadOptions)

    labels = command("evaluate", "score a model's labels")
    labels.add_argument("data", metavar="DATA", help=DATA_HELP)
    _add_options(labels, ReadOptions)

    phrases = command("evaluate-phrases", "score a model's phrases")
    phrases.add_argument("file", metavar="FILE", help="CoNLL-U, or text with ' | ' between phrases")
    phrases.add_argument(
        "--encoding", help=ReadOptions.__dataclass_fields__["encoding"].metadata["help"]
    )

    tokenize = command("tokenize", "show a text under each analyser and granularity")
    tokenize.add_argument("text", metavar="TEXT")
    tokenize.add_argument(
        "--analyzer",
        choices=ANALYZERS,
        default=DEFAULT_ANALYZER,
        help=f"the one that the granularities build on (default: {DEFAULT_ANALYZER})",
    )

    export = command("export", "write a model as ONNX, with its tokenizer")
    export.add_argument("--out", required=True, metavar="DIR", help="a new or an empty folder")

    for user in (predict, labels, phrases, export):
        user.add_argument("--model", help="a folder or a Hub id (default: the news-topic model)")
    for scorer in (labels, phrases):
        scorer.add_argument(
            "--json", action="store_true", help="print JSON, with scores from 0 to 1"
        )
    return parser


def chosen(arguments: argparse.Namespace, options: Any) -> dict[str, Any]:
    return {field.name: getattr(arguments, field.name) for field in dataclasses.fields(options)}


def _add_options(parser: argparse.ArgumentParser, options: Any) -> None:
    for field in dataclasses.fields(options):
        settings = {name: value for name, value in field.metadata.items() if name != "flag"}
        parser.add_argument(flag_of(field), dest=field.name, default=field.default, **settings)
