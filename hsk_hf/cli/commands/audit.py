"""Check labelled data: scores, wrong labels, copies, and whether more would help."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from typing import Any, TextIO

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import output_stream, show
from hsk_hf.io.writers.formats import choose_format
from hsk_hf.io.writers.json_lines import to_json
from hsk_hf.io.writers.records import SHEETS, write_records
from hsk_hf.options import AuditOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    flags.add_options(parser, AuditOptions)
    flags.add_json(parser)
    help = ".csv, .tsv or .xlsx gets the suspect rows, and any other file all the findings"
    parser.add_argument("--output", metavar="FILE", help=help)


def run(arguments: Namespace) -> None:
    name = choose_format(None, arguments.output, ("text", "json", *SHEETS))
    from hsk_hf.apps.audit import audit

    with output_stream(arguments.output) if arguments.output else nullcontext() as stream:
        found = audit(arguments.data, **flags.chosen(arguments, AuditOptions))
        if stream is not None:
            _write(found, "json" if arguments.json and name == "text" else name, stream)
    if arguments.output != "-":
        show(found, summaries.audit, arguments.json)


def _write(found: dict[str, Any], name: str, stream: TextIO) -> None:
    if name in SHEETS:
        labels = found["labels"] if len(found["labels"]) > 1 else None
        write_records(name, map(dict, found["suspects"]), stream, labels)
    else:
        print(to_json(found) if name == "json" else summaries.audit(found), file=stream)
