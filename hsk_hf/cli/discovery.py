"""The command `discover`."""

import logging
from argparse import Namespace
from typing import TYPE_CHECKING

from hsk_hf.cli import flags
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream
from hsk_hf.io.labels import read_names
from hsk_hf.io.writers.tables import SHEETS, write_records
from hsk_hf.options import check_seed
from hsk_hf.text.display import printable

if TYPE_CHECKING:
    from hsk_hf.apps.discover import Group

logger = logging.getLogger(__name__)


def add_discover(parser: Command) -> None:
    flags.add_input(parser)
    help = "how many groups to find, beside the rest (default: as many as the texts show)"
    parser.add("--topics N", help, type=int)
    flags.add_names(parser)
    parser.add("--out DIR", "also save a model that gives these labels")
    parser.add("--overwrite", "replace a model in DIR", needs="--out")
    parser.add("--seed N", "fixes the groups", type=int, default=42)
    flags.add_output(parser, ("text", "jsonl", "json", *SHEETS))


def run_discover(arguments: Namespace) -> None:
    """Group texts that have no labels, or label them from the names of your classes."""
    check_seed(arguments.seed)
    names, documents = read_names(arguments.name), list(flags.input_documents(arguments))
    from hsk_hf.apps.discover import discover

    texts = [document.text for document in documents]
    with output_stream(arguments.output) as stream:
        discovery = discover(texts, names, arguments.topics, arguments.seed)
        summary = _summary(discovery.groups)
        if arguments.format == "text":
            print(summary, file=stream)
        else:
            choices = [group["name"] for group in discovery.groups]
            write_records(arguments.format, discovery.records(documents), stream, choices)
    if arguments.format != "text":
        for line in summary.splitlines():
            logger.info("%s", line)
    if arguments.out:
        discovery.train(texts, arguments.out, arguments.overwrite, arguments.seed)


def _summary(groups: list["Group"]) -> str:
    """Return each group's size, words and examples."""
    lines = []
    for group in groups:
        lines += [f"{group['name']} ({group['rows']:,} rows)"]
        lines += [f"words: {', '.join(group['words'])}"] * bool(group["words"])
        lines += [f"- {text[:100]}" for text in group["examples"]] + [""]
    return "\n".join(map(printable, lines[:-1]))
