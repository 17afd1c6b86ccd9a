"""The commands that train a model or score it, and `hsk tokenize`, which shows a model's input."""

import logging
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.errors import InputError
from hsk_hf.options import (
    EncodingOptions,
    PhraseOptions,
    PretrainOptions,
    ReadOptions,
    TrainOptions,
)
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.text.analysis import Analysis, Eojeol, analyze
from hsk_hf.text.analyzers import ANALYZERS, find_analyzer
from hsk_hf.text.display import printable
from hsk_hf.text.encoding import RawVocabulary
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD
from hsk_hf.text.words import JAMO_LETTERS, check_text

logger = logging.getLogger(__name__)


def add_train(parser: Command) -> None:
    parser.add("data", flags.DATA_HELP)
    parser.add("--out DIR", "where the model is saved", required=True)
    flags.add_options(parser, TrainOptions)


def run_train(arguments: Namespace) -> None:
    """Train a model on labelled texts."""
    from hsk_hf.training.recipe import train

    scores = train(arguments.data, arguments.out, **flags.chosen(arguments, TrainOptions))
    if scores:
        how = "By cross-validation" if scores.get("folds", 1) > 1 else "On the validation rows"
        with output_stream(None) as stream:
            print(f"Saved to {printable(arguments.out)}. {how}:", file=stream)
            print(summaries.headline(scores), file=stream)


def add_pretrain(parser: Command) -> None:
    parser.add("files TEXT_FILE", "a paragraph per line; it may be .gz, .xz or .bz2", nargs="+")
    parser.add("--out DIR", "where the base is saved", required=True)
    flags.add_options(parser, PretrainOptions)


def run_pretrain(arguments: Namespace) -> None:
    """Continue the base on unlabelled text, or build one."""
    from hsk_hf.training.pretraining import pretrain

    pretrain(arguments.files, arguments.out, **flags.chosen(arguments, PretrainOptions))


def add_train_phrases(parser: Command) -> None:
    parser.add("file", "CoNLL-U, text with ' | ' between phrases, or a Label Studio export")
    parser.add("--out DIR", "where the parser is saved", required=True)
    flags.add_options(parser, PhraseOptions)
    flags.add_json(parser)


def run_train_phrases(arguments: Namespace) -> None:
    """Adapt the parser to corrected sentences."""
    from hsk_hf.parsing.training import train_phrases

    report = train_phrases(arguments.file, arguments.out, **flags.chosen(arguments, PhraseOptions))
    show(report, summaries.adaptation, arguments.json)


def add_evaluate(parser: Command) -> None:
    parser.add("data", flags.DATA_HELP)
    flags.add_options(parser, ReadOptions)
    help = "a folder or a Hub id (default: news-topics); repeat it to compare with the first"
    parser.add("--model MODEL...", help)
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
    parser.add("file", "CoNLL-U, or text with ' | ' between phrases")
    flags.add_options(parser, EncodingOptions)
    flags.add_model(parser, "the news-topic model, with the package's parser")
    help = "score the phrases of hsk parse in this scheme (default: those of hsk predict)"
    parser.add("--scheme", help, choices=("ud", "sejong"))
    flags.add_json(parser)


def run_evaluate_phrases(arguments: Namespace) -> None:
    """Score a model's phrases, and its parser's trees."""
    from hsk_hf.parsing.treebanks import read_phrases

    sentences = read_phrases(arguments.file, arguments.encoding)
    flags.start_analyzer(arguments.model)
    from hsk_hf.evaluation import evaluate_phrases

    scores = evaluate_phrases(arguments.model, sentences, arguments.scheme)
    show(scores, summaries.phrases, arguments.json)


def add_tokenize(parser: Command) -> None:
    parser.add("text")
    help = f"the analyser that the granularities build on (default: {DEFAULT_ANALYZER})"
    parser.add("--analyzer", help, choices=ANALYZERS, default=DEFAULT_ANALYZER)


def run_tokenize(arguments: Namespace) -> None:
    """Show a text under each analyser and granularity."""
    with output_stream(None) as stream:
        print(_token_tables(check_text(arguments.text), arguments.analyzer), file=stream)


def _token_tables(text: str, analyzer: str) -> str:
    """Return two tables of the eojeols: by analyser, and by granularity."""
    find_analyzer(analyzer)
    names = list(filter(_is_installed, ANALYZERS))
    with ThreadPoolExecutor() as pool:  # Each takes seconds to start.
        in_order = pool.map(lambda name: analyze([text], name)[0], names)
    analyses: dict[str, Analysis] = dict(zip(names, in_order, strict=True))
    by_analyzer = [
        [" ".join(f"{x.form}/{x.tag}" for x in eojeol.as_written().morphemes) for eojeol in row]
        for row in zip(*analyses.values(), strict=True)
    ]
    pieces = (SHIPPED_MODEL / "vocab.txt").read_text(encoding="utf-8").splitlines()
    vocabulary = RawVocabulary(pieces)
    by_granularity = [
        [" ".join(_tokens(eojeol, name, vocabulary)) for name in GRANULARITIES]
        for eojeol in analyses[analyzer]
    ]
    return "\n\n".join(
        summaries.table(rows, numbers=False)
        for rows in ([names, *by_analyzer], [list(GRANULARITIES), *by_granularity])
    )


def _is_installed(name: str) -> bool:
    try:
        find_analyzer(name)
    except InputError as missing:
        logger.warning("%s", missing)
        return False
    return True


def _tokens(eojeol: Eojeol, granularity: str, vocabulary: RawVocabulary) -> list[str]:
    if granularity == SUBWORD:
        return [vocabulary.pieces[piece] for piece in vocabulary.cut([[eojeol.word.text]]).ids]
    units = GRANULARITIES[granularity](eojeol.word.text, eojeol.morphemes)
    return [unit.form.translate(JAMO_LETTERS) for unit in units]
