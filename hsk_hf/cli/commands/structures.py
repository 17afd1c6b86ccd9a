"""List a corpus's recurring structures, and those that decide a model's labels."""

import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from hsk_hf.apps.corpus.structures import Structures
from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_heading
from hsk_hf.io.writers.formats import choose_format
from hsk_hf.io.writers.json_lines import to_json
from hsk_hf.io.writers.records import SHEETS, write_records
from hsk_hf.text.display import progress

FORMATS = ("text", "json", *SHEETS)


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_corpus(parser, "sejong")
    help = "also list those typical of each group in this column; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    help = "also list those that weigh most in this classifier's decisions"
    parser.add_argument("--model", help=help)
    help = "how many of each kind (default: 10 in the terminal, else 100)"
    parser.add_argument("--top", type=int, metavar="N", help=help)
    parser.add_argument("--json", action="store_true", help="write JSON")
    parser.add_argument("--output", metavar="FILE", help=".json, .csv, .tsv or .xlsx, or else text")


def run(arguments: Namespace) -> None:
    name = choose_format("json" if arguments.json else None, arguments.output, FORMATS)
    if arguments.top is not None and arguments.top < 1:
        raise InputError(f"--top must be above 0, not {arguments.top}")
    columns, rows = flags.corpus_rows(arguments, "sejong")
    found = Structures([find_heading(arguments.input, columns, x, "--by") for x in arguments.by])
    answers: Iterable[Any] = itertools.repeat(None)
    with output_stream(arguments.output) as stream:
        if arguments.model:
            classifier, (rows, again) = flags.load_classifier(arguments.model), itertools.tee(rows)
            from hsk_hf.inference import classify

            answers = classify(*classifier, (row.text for row in again))
        for row, answer in zip(progress("Counting", rows), answers, strict=False):
            found.add(row, answer)
        summary = found.summary(arguments.top or (10 if name == "text" else 100))
        if not summary["structures"]:
            said = f"no structure recurs in {summary['sentences']} sentences"
            raise InputError(f"{said}; they are too few, or the parse has no morphemes")
        if name in SHEETS:
            write_records(name, _records(summary), stream)
        else:
            print((to_json if name == "json" else summaries.structures)(summary), file=stream)


def _records(summary: dict[str, Any]) -> Iterable[dict[str, Any]]:
    lists = [("all", summary)]
    lists += [(f"{one['by']}: {one['name']}", one) for one in summary.get("groups", ())]
    lists += [(f"decides {one['label']}", one) for one in summary.get("important", ())]
    for title, found in lists:
        for one in found["structures"]:
            known = {name: one.get(name) for name in ("kind", "pattern", "count", "z", "weight")}
            yield {"list": title} | known | {"examples": " | ".join(one["examples"])}
