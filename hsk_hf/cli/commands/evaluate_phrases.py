"""Score a model's phrases, and its parser's trees."""

from argparse import ArgumentParser, Namespace
from typing import Any

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import show
from hsk_hf.errors import InputError
from hsk_hf.text.display import progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="CoNLL-U, or text with ' | ' between phrases")
    parser.add_argument("--encoding", help="needed unless it is UTF-8, UTF-16 or CP949")
    flags.add_model(parser, "the news-topic model, with the package's parser")
    help = "score the phrases of hsk parse in this scheme (default: those of hsk predict)"
    parser.add_argument("--scheme", choices=("ud", "sejong"), help=help)
    flags.add_json(parser)


def run(arguments: Namespace) -> None:
    from hsk_hf.parsing.treebanks import read_phrases, scheme_of, whole_texts

    sentences = read_phrases(arguments.file, arguments.encoding)
    gold = list(whole_texts(sentences))
    classifier, parser = _load(arguments.model)
    if arguments.scheme and parser is None:
        raise InputError(f"{arguments.model} has no parser, so it has no --scheme")
    from hsk_hf import evaluation, inference

    texts, scheme = [sentence.text for sentence in gold], arguments.scheme or scheme_of(gold)
    scores: dict[str, Any] = {}
    if parser is not None and (scheme or classifier is None):
        presegmented = all(one.is_sentence for one in gold)
        parsed = inference.parse(parser, texts, scheme, presegmented, morphemes=False)
        found = list(progress("Parsing", parsed))
        if scheme_of(gold):
            scores = {"scheme": scheme, **evaluation.score_trees(found, gold)}
    if classifier is not None and not arguments.scheme:
        found = list(progress("Predicting", inference.classify(*classifier, texts)))
    scores = evaluation.score_phrases(found, gold) | scores | {"sentences": len(sentences)}
    show(scores, summaries.phrases, arguments.json)


def _load(name: str | None) -> tuple[tuple[Any, Any] | None, Any]:
    """A classifier with its parser, if it has one, or a parser alone."""
    flags.start_analyzer(name)
    from hsk_hf.saving.loading import PARSER, SavedFiles, explaining
    from hsk_hf.saving.locations import find_model

    with explaining(f"cannot load the model {name}"):
        is_parser = name and SavedFiles(find_model(name)).config["model_type"] == PARSER.model_type
    if is_parser:
        return None, flags.load_parser(name)
    classifier = flags.load_classifier(name)
    return classifier, classifier[0].hsk.standalone_parser()
