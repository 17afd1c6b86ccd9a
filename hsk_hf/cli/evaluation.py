"""`hsk evaluate`, `hsk evaluate-phrases` and `hsk audit`: scores against given answers."""

from argparse import Namespace
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TextIO

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.errors import InputError
from hsk_hf.io.writers.formats import choose_format
from hsk_hf.io.writers.tables import SHEETS, to_json, write_records
from hsk_hf.options import AuditOptions, EncodingOptions, ReadOptions
from hsk_hf.text.display import progress

if TYPE_CHECKING:
    from hsk_hf.model.hsk import Classifier
    from hsk_hf.model.parser import Parser
    from hsk_hf.text.tokenizer import Tokenizer


def add_evaluate(parser: Command) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    flags.add_options(parser, ReadOptions)
    help = "a folder or a Hub id (default: news-topics); repeat it to compare with the first"
    parser.add_argument("--model", action="append", help=help)
    flags.add_json(parser)


def run_evaluate(arguments: Namespace) -> None:
    """Score a model's labels, or compare several models."""
    first, *others = arguments.model or [None]
    flags.start_analyzer(first)
    from hsk_hf.evaluation import evaluate

    options = flags.chosen(arguments, ReadOptions)
    scores = evaluate(arguments.model if others else first, arguments.data, **options)
    show(scores, summaries.comparison if others else summaries.labels, arguments.json)


def add_evaluate_phrases(parser: Command) -> None:
    parser.add_argument("file", metavar="FILE", help="CoNLL-U, or text with ' | ' between phrases")
    flags.add_options(parser, EncodingOptions)
    flags.add_model(parser, "the news-topic model, with the package's parser")
    help = "score the phrases of hsk parse in this scheme (default: those of hsk predict)"
    parser.add_argument("--scheme", choices=("ud", "sejong"), help=help)
    flags.add_json(parser)


def run_evaluate_phrases(arguments: Namespace) -> None:
    """Score a model's phrases, and its parser's trees."""
    from hsk_hf.parsing.treebanks import read_phrases, scheme_of, whole_texts

    sentences = read_phrases(arguments.file, arguments.encoding)
    gold = list(whole_texts(sentences))
    classifier, parser = _load_phrase_model(arguments.model)
    if arguments.scheme and parser is None:
        raise InputError(f"{arguments.model} has no parser, so it has no --scheme")
    from hsk_hf import evaluation, inference

    texts, scheme = [sentence.text for sentence in gold], arguments.scheme or scheme_of(gold)
    scores: dict[str, Any] = {}
    if parser is not None and (scheme or classifier is None):
        presegmented = all(sentence.is_sentence for sentence in gold)
        parsed = inference.parse(parser, texts, scheme, presegmented, morphemes=False)
        documents = list(progress("Parsing", parsed))
        if scheme_of(gold):
            scores = {"scheme": scheme, **evaluation.score_trees(documents, gold)}
    if classifier is not None and not arguments.scheme:
        documents = list(progress("Predicting", inference.classify(*classifier, texts)))
    scores = evaluation.score_phrases(documents, gold) | scores | {"sentences": len(sentences)}
    show(scores, summaries.phrases, arguments.json)


def _load_phrase_model(
    name: str | None,
) -> "tuple[tuple[Classifier, Tokenizer] | None, Parser | None]":
    """Return a classifier and the parser inside it, or a parser alone."""
    flags.start_analyzer(name)
    from hsk_hf.saving.loading import PARSER, SavedFiles, explaining
    from hsk_hf.saving.locations import find_model

    with explaining(f"cannot load the model {name}"):
        is_parser = name and SavedFiles(find_model(name)).config["model_type"] == PARSER.model_type
    if is_parser:
        return None, flags.load_parser(name)
    classifier = flags.load_classifier(name)
    return classifier, classifier[0].hsk.standalone_parser()


def add_audit(parser: Command) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    flags.add_options(parser, AuditOptions)
    flags.add_json(parser)
    help = ".csv, .tsv or .xlsx gets the suspect rows, and any other file all the findings"
    parser.add_argument("--output", metavar="FILE", help=help)


def run_audit(arguments: Namespace) -> None:
    """Check labelled data: scores, wrong labels, copies, and whether more would help."""
    name = choose_format(None, arguments.output, ("text", "json", *SHEETS))
    from hsk_hf.apps.audit import audit

    with output_stream(arguments.output) if arguments.output else nullcontext() as stream:
        findings = audit(arguments.data, **flags.chosen(arguments, AuditOptions))
        if stream is not None:
            _write_findings(findings, "json" if arguments.json and name == "text" else name, stream)
    if arguments.output != "-":
        show(findings, summaries.audit, arguments.json)


def _write_findings(findings: dict[str, Any], name: str, stream: TextIO) -> None:
    if name in SHEETS:
        labels = findings["labels"] if len(findings["labels"]) > 1 else None
        write_records(name, map(dict, findings["suspects"]), stream, labels)
    else:
        print(to_json(findings) if name == "json" else summaries.audit(findings), file=stream)
