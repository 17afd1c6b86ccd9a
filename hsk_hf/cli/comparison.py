"""`hsk tokenize`: a row for each eojeol, and a column for each analyser, then each granularity."""

import logging
from concurrent.futures import ThreadPoolExecutor

from hsk_hf.cli.columns import table
from hsk_hf.errors import InputError
from hsk_hf.reports.terminal import printable
from hsk_hf.storage import SHIPPED_MODEL
from hsk_hf.text.analysis import Analysis, Eojeol, analyze
from hsk_hf.text.analyzers import ANALYZERS, find_analyzer
from hsk_hf.text.words import JAMO_LETTERS
from hsk_hf.tokens.granularities import GRANULARITIES, SUBWORD
from hsk_hf.tokens.wordpiece import Encoder

logger = logging.getLogger(__name__)


def compare(text: str, analyzer: str) -> str:
    find_analyzer(analyzer)
    names = list(filter(_is_installed, ANALYZERS))
    with ThreadPoolExecutor() as pool:  # Each takes seconds to start.
        found = pool.map(lambda name: analyze([text], name)[0], names)
    analyses: dict[str, Analysis] = dict(zip(names, found, strict=True))
    by_analyzer = [
        [" ".join(f"{one.form}/{one.tag}" for one in eojeol.morphemes) for eojeol in row]
        for row in zip(*analyses.values(), strict=True)
    ]
    encoder = Encoder((SHIPPED_MODEL / "vocab.txt").read_text(encoding="utf-8").splitlines())
    by_granularity = [
        [" ".join(_tokens(eojeol, name, encoder)) for name in GRANULARITIES]
        for eojeol in analyses[analyzer]
    ]
    return "\n\n".join(
        table([list(map(printable, row)) for row in rows], numbers=False)
        for rows in ([names, *by_analyzer], [list(GRANULARITIES), *by_granularity])
    )


def _is_installed(name: str) -> bool:
    try:
        find_analyzer(name)
    except InputError as missing:
        logger.warning("%s", missing)
        return False
    return True


def _tokens(eojeol: Eojeol, granularity: str, encoder: Encoder) -> list[str]:
    if granularity == SUBWORD:
        return [encoder.pieces[piece] for piece in encoder.encode([eojeol])["input_ids"]]
    units = GRANULARITIES[granularity](eojeol.word.text, eojeol.morphemes)
    return [unit.form.translate(JAMO_LETTERS) for unit in units]
