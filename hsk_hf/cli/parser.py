"""The list of commands. Each is a file in `commands`, with `add_arguments` and `run`."""

import argparse
import importlib
from typing import Any

from hsk_hf import __version__
from hsk_hf.cli.overwriting import input_names
from hsk_hf.errors import InputError

# In the order of a user's work: from rows to a report, a corpus, and then deployment and research.
COMMANDS = (
    *("discover", "label", "suggest", "audit", "train", "evaluate", "predict", "report"),
    *("parse", "search", "structures", "train-phrases", "evaluate-phrases"),
    *("serve", "export", "pretrain", "tokenize"),
)


class _StoreOnce(argparse.Action):
    """Stores a value, and refuses a different one, with which argparse would replace it."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if value not in vars(namespace).setdefault("_given", {}).setdefault(self.dest, [value]):
            raise InputError(f"{flag} takes one value, but was given different ones; keep one")
        setattr(namespace, self.dest, value)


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
        for action in (None, "store"):
            command.register("action", action, _StoreOnce)
        module.add_arguments(command)
        command.set_defaults(run=module.run, _inputs=input_names(command))
    return parser
