"""`hsk label`, `suggest` and `audit`: from unlabelled texts to checked labels."""

import logging
from argparse import Namespace
from contextlib import nullcontext

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import FOR_LABELS, choose_format, output_stream, show
from hsk_hf.cli.prediction import check_serving, write_answers
from hsk_hf.io.dates import ORDERS, PERIODS
from hsk_hf.io.writers.tables import SHEETS, to_json, write_csv, write_for_labelling, write_records
from hsk_hf.options import AuditOptions

logger = logging.getLogger(__name__)


def add_label(parser: Command) -> None:
    flags.add_input(parser, with_labels=True)
    help = "where your choices, the model and the report are kept; name it again to go on"
    parser.add("--out DIR", help, required=True)
    flags.add_names(parser)
    parser.add("--port PORT", "default: 8000", type=int, default=8000)
    help = "the report also counts by this column, or by its dates; it can be repeated"
    parser.add("--by COLUMN...", help)
    help = "what the dates under --by are counted by (default: what gives at most 40 periods)"
    parser.add("--period", help, choices=PERIODS, needs="--by", excludes="--date-order none")
    help = "the order of year, month and day under --by, or none if the cells are no dates"
    parser.add("--date-order", help, choices=(*ORDERS, "none"), needs="--by")
    help = "where the days begin for times that state their zone (default: Asia/Seoul)"
    parser.add("--time-zone ZONE", help, needs="--by", excludes="--date-order none")
    flags.add_language(parser)


def run_label(arguments: Namespace) -> None:
    """Label a file on a page in your browser, while a model learns from your choices."""
    check_serving(arguments.port)
    documents = list(flags.input_documents(arguments))
    from hsk_hf.apps.label.app import Settings, label

    settings = Settings(*(getattr(arguments, name) for name in Settings._fields))
    label(arguments.input, documents, flags.read_options(arguments), settings)


def add_suggest(parser: Command) -> None:
    flags.add_input(parser)
    flags.add_model(parser, "none; the labels are then left blank")
    parser.add("--rows N", "default: 100", type=int, default=100)
    parser.add("--random", "draw the rows at random, as hsk report --checked needs them")
    flags.add_output(parser, FOR_LABELS)


def run_suggest(arguments: Namespace) -> None:
    """Choose the unlabelled rows that are most worth labelling next, or a random sample."""
    name, documents = arguments.format, flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        model, tokenizer = flags.load_classifier(arguments.model)
        from hsk_hf.apps.suggest import suggest

        has_model = arguments.model is not None
        rows, at_random = list(documents), arguments.random
        answers = suggest(model, tokenizer, rows, arguments.rows, has_model, at_random)
        if name == "xlsx":
            write_for_labelling(answers, model.config.labels if has_model else [], stream)
        elif name in ("csv", "tsv"):
            write_csv(answers, stream, "," if name == "csv" else "\t", to_check=has_model)
        else:
            write_answers(answers, name, stream)


def add_audit(parser: Command) -> None:
    parser.add("data", flags.DATA_HELP)
    flags.add_options(parser, AuditOptions)
    flags.add_json(parser)
    help = ".csv, .tsv or .xlsx gets the suspect rows, and any other file all the findings"
    parser.add("--output FILE", help)


def run_audit(arguments: Namespace) -> None:
    """Check labelled data: scores, wrong labels, copies, and whether more would help."""
    name = choose_format(None, arguments.output, ("text", "json", *SHEETS))
    from hsk_hf.apps.audit import audit

    with output_stream(arguments.output) if arguments.output else nullcontext() as stream:
        findings = audit(arguments.data, **flags.chosen(arguments, AuditOptions))
        if stream and name in SHEETS:
            labels = findings["labels"] if len(findings["labels"]) > 1 else None
            write_records(name, map(dict, findings["suspects"]), stream, labels)
        elif stream:
            is_json = arguments.json or name == "json"
            print(to_json(findings) if is_json else summaries.audit(findings), file=stream)
    if arguments.output != "-":
        show(findings, summaries.audit, arguments.json)
