"""`hsk tokenize`: a text under each analyser and granularity."""

import logging
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.cli.command import Command
from hsk_hf.cli.output import output_stream
from hsk_hf.cli.summaries import table
from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.errors import InputError
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.text.analysis import Analysis, Eojeol, analyze
from hsk_hf.text.analyzers import ANALYZERS, find_analyzer
from hsk_hf.text.encoding import RawVocabulary
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD
from hsk_hf.text.words import JAMO_LETTERS, check_text

logger = logging.getLogger(__name__)


def add_tokenize(parser: Command) -> None:
    parser.add_argument("text", metavar="TEXT")
    help = f"the one that the granularities build on (default: {DEFAULT_ANALYZER})"
    parser.add_argument("--analyzer", choices=ANALYZERS, default=DEFAULT_ANALYZER, help=help)


def run_tokenize(arguments: Namespace) -> None:
    """Show a text under each analyser and granularity."""
    with output_stream(None) as stream:
        print(compare(check_text(arguments.text), arguments.analyzer), file=stream)


def compare(text: str, analyzer: str) -> str:
    """A row for each eojeol, and a column for each analyser, then for each granularity."""
    find_analyzer(analyzer)
    names = list(filter(_is_installed, ANALYZERS))
    with ThreadPoolExecutor() as pool:  # Each takes seconds to start.
        found = pool.map(lambda name: analyze([text], name)[0], names)
    analyses: dict[str, Analysis] = dict(zip(names, found, strict=True))
    by_analyzer = [
        [
            " ".join(f"{one.form}/{one.tag}" for one in eojeol.as_written().morphemes)
            for eojeol in row
        ]
        for row in zip(*analyses.values(), strict=True)
    ]
    pieces = (SHIPPED_MODEL / "vocab.txt").read_text(encoding="utf-8").splitlines()
    vocabulary = RawVocabulary.of(pieces)
    by_granularity = [
        [" ".join(_tokens(eojeol, name, vocabulary)) for name in GRANULARITIES]
        for eojeol in analyses[analyzer]
    ]
    return "\n\n".join(
        table(rows, numbers=False)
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
        return [vocabulary.pieces[one] for one in vocabulary.cut([[eojeol.word.text]]).ids]
    units = GRANULARITIES[granularity](eojeol.word.text, eojeol.morphemes)
    return [unit.form.translate(JAMO_LETTERS) for unit in units]
