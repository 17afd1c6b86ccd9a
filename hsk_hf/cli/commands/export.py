"""Write a model as ONNX, with its tokenizer."""

import logging
from argparse import ArgumentParser, Namespace

from hsk_hf.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or an empty folder")
    flags.add_model(parser)
    parser.add_argument("--evidence", action="store_true", help="add `evidence` as a fourth output")


def run(arguments: Namespace) -> None:
    from hsk_hf.saving.onnx import export_onnx
    from hsk_hf.writers.card import write_export_card

    logging.disable(logging.WARNING)  # The exporter's remarks on its own workings.
    try:
        folder, config = export_onnx(arguments.model, arguments.out, arguments.evidence)
    finally:
        logging.disable(logging.NOTSET)
    write_export_card(folder, config)
