"""The `hsk` command. Results go to standard output, and all else to standard error.

A command NAME is two functions in the module that `COMMANDS` names: `add_NAME` declares its flags,
and `run_NAME`, whose docstring is the help, runs it. A flag that Python functions take too is
a field in hsk_hf/options.py.
"""

import importlib
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from hsk_hf import __version__
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import check_outputs
from hsk_hf.errors import HSKError, InputError
from hsk_hf.text.display import printable

# In the order of a user's work: from rows to a report, a corpus, and then deployment and research.
COMMANDS = {
    "discover": "discovery",
    "label": "labelling",
    "suggest": "labelling",
    "audit": "labelling",
    "train": "training",
    "evaluate": "training",
    "predict": "prediction",
    "opinions": "opinions",
    "report": "report",
    "parse": "corpus",
    "search": "corpus",
    "structures": "corpus",
    "train-phrases": "training",
    "evaluate-phrases": "training",
    "serve": "prediction",
    "export": "prediction",
    "push": "push",
    "pretrain": "training",
    "tokenize": "training",
}


def load_command(name: str) -> tuple[Command, Callable[[Namespace], None]]:
    """Import a command, and return its parser and the function that runs it."""
    module = importlib.import_module(f"{__name__}.{COMMANDS[name]}")
    add, run = (getattr(module, f"{verb}_{name.replace('-', '_')}") for verb in ("add", "run"))
    command = Command(name, run.__doc__)
    add(command)
    command.add_revision()
    return command, run


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    name, *words = (sys.argv[1:] if argv is None else argv) or [""]
    logger = logging.getLogger("hsk_hf")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(_AsText())
    arguments = Namespace()
    try:
        if name not in COMMANDS:
            _describe_program(name)
            return 0
        command, run = load_command(name)
        try:
            arguments = command.parse(words)
        except SystemExit:  # argparse has printed the help.
            return 0
        _quieten_transformers()  # Before the check, which may import `datasets`.
        check_outputs(command.arguments.values(), vars(arguments))
        run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HSKError, OSError) as error:
        print("hsk: error:", printable(error).strip(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        hint = "; run again with --resume to go on" if "resume" in arguments else ""
        print(f"hsk: interrupted{hint}", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _describe_program(word: str) -> None:
    """Answer a first word that is no command, with the help, the version or an error."""
    if word == "--version":
        print(f"hsk-hf {__version__}")
    elif word in ("-h", "--help"):
        purpose = "Classify Korean text, and see which phrases decided the label."
        parser = ArgumentParser("hsk", description=purpose)
        parser.add_argument("--version", action="store_true", help="show the version and exit")
        commands = parser.add_subparsers(metavar="COMMAND")
        for name in COMMANDS:
            commands.add_parser(name, help=load_command(name)[0].description)
        parser.print_help()
    else:
        problem = f"there is no command {word}" if word else "name a command"
        raise InputError(f"{problem}; the commands are {', '.join(COMMANDS)}")


def _quieten_transformers() -> None:
    """Turn off the progress bars and loading reports, which would bury a one-line error."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    if "transformers" in sys.modules:  # It has read those variables already.
        from transformers.utils.logging import disable_progress_bar, set_verbosity_error

        set_verbosity_error()
        disable_progress_bar()


class _AsText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())
