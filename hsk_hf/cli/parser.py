"""The list of commands. Each is a file in `commands`, with `add_arguments` and `run`."""

import argparse
import importlib

from hsk_hf import __version__

COMMANDS = (
    *("train", "predict", "evaluate", "report", "audit", "suggest", "parse", "train-phrases"),
    *("evaluate-phrases", "pretrain", "serve", "export", "tokenize"),
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hsk", description="Classify Korean text, and see which phrases decided the label."
    )
    parser.add_argument("--version", action="version", version=f"hsk-hf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"hsk_hf.cli.commands.{name.replace('-', '_')}")
        purpose = module.__doc__
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
