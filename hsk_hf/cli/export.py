"""`hsk export`: a model as a folder for ONNX Runtime."""

import logging
from argparse import Namespace

from hsk_hf.cli import flags
from hsk_hf.cli.command import Command

logger = logging.getLogger(__name__)


def add_export(parser: Command) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or an empty folder")
    flags.add_model(parser)
    help = "keep predict.py's layers in 32 bits, which is slower (default: most have 8)"
    parser.add_argument("--exact", action="store_true", help=help)
    parser.add_argument("--evidence", action="store_true", help="model.onnx gives `evidence` too")


def run_export(arguments: Namespace) -> None:
    """Write a model as a folder that runs without torch or Java."""
    from hsk_hf.export.folder import export_onnx

    export = export_onnx(arguments.model, arguments.out, arguments.evidence, arguments.exact)
    if not export.stands_alone:
        logger.warning(
            "this model needs the analyser %s for every text, so the folder has no predict.py, and "
            "model.onnx needs hsk_hf's tokenizer; a model trained with today's defaults needs none",
            export.config.analyzer,
        )
