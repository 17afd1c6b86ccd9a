"""The command `discover`."""

import logging
from argparse import Namespace

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream
from hsk_hf.io.labels import read_names
from hsk_hf.io.writers.tables import SHEETS, write_records
from hsk_hf.options import check_seed

logger = logging.getLogger(__name__)


def add_discover(parser: Command) -> None:
    flags.add_input(parser)
    help = "how many groups to find, beside the rest (default: up to 10)"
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
        summary = summaries.groups(discovery.groups)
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
