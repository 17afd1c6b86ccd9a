"""`hsk train`, `hsk pretrain` and `hsk train-phrases`, which save a model, and `hsk tokenize`,
which shows what the choices of `--analyzer` and `--granularity` do to a text.
"""

import logging
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.cli import flags, summaries
from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream, show
from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.errors import InputError
from hsk_hf.options import PhraseOptions, PretrainOptions, TrainOptions
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.text.analysis import Analysis, Eojeol, analyze
from hsk_hf.text.analyzers import ANALYZERS, find_analyzer
from hsk_hf.text.display import printable
from hsk_hf.text.encoding import RawVocabulary
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD
from hsk_hf.text.words import JAMO_LETTERS, check_text

logger = logging.getLogger(__name__)


def add_train(parser: Command) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the model is saved")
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
    help = "a paragraph per line; it may be .gz, .xz or .bz2"
    parser.add_argument("files", nargs="+", metavar="TEXT_FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the base is saved")
    flags.add_options(parser, PretrainOptions)


def run_pretrain(arguments: Namespace) -> None:
    """Continue the base on unlabelled text, or build one."""
    from hsk_hf.training.pretraining import pretrain

    pretrain(arguments.files, arguments.out, **flags.chosen(arguments, PretrainOptions))


def add_train_phrases(parser: Command) -> None:
    help = "CoNLL-U, text with ' | ' between phrases, or a Label Studio export"
    parser.add_argument("file", metavar="FILE", help=help)
    parser.add_argument("--out", required=True, metavar="DIR", help="where the parser is saved")
    flags.add_options(parser, PhraseOptions)
    flags.add_json(parser)


def run_train_phrases(arguments: Namespace) -> None:
    """Adapt the parser to corrected sentences."""
    from hsk_hf.parsing.training import train_phrases

    report = train_phrases(arguments.file, arguments.out, **flags.chosen(arguments, PhraseOptions))
    show(report, summaries.adaptation, arguments.json)


def add_tokenize(parser: Command) -> None:
    parser.add_argument("text", metavar="TEXT")
    help = f"the analyser that the granularities build on (default: {DEFAULT_ANALYZER})"
    parser.add_argument("--analyzer", choices=ANALYZERS, default=DEFAULT_ANALYZER, help=help)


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
