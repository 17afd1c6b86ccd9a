"""Analyses on disk, keyed by content and settings. The texts can be read back from them."""

import contextlib
import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path

from hsk_hf.config import DEFAULT_ANALYZER, DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.text.analysis import ANALYSIS_VERSION, Analysis, Eojeol, analyze, unanalyzed
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.chunks import chunks_of
from hsk_hf.text.display import progress
from hsk_hf.text.tags import Morpheme
from hsk_hf.text.words import NormalForm, check_texts, split_words

SHARD_CHARACTERS = 50_000


_run_cache: ContextVar[Path | None] = ContextVar("run_cache", default=None)


def cache_folder() -> Path | None:
    """Return the folder that HSK_CACHE names, or else the running job's own, or None."""
    named = os.environ.get("HSK_CACHE")
    return Path(named).expanduser() if named else _run_cache.get()


@contextlib.contextmanager
def caching_in(folder: Path | None) -> Iterator[None]:
    """Keep analyses in `folder`, which the caller deletes, so that a job makes each only once."""
    token = _run_cache.set(folder)
    try:
        yield
    finally:
        _run_cache.reset(token)


def read_cached(texts: Sequence[object], config: TokenizerConfig) -> Iterator[Analysis]:
    """Like `read`, but lazily."""
    if config.analyzes:
        return analyze_cached(texts, config.analyzer, config)
    return (unanalyzed(text, config) for text in check_texts(texts))


def analyze_cached(
    texts: Sequence[object],
    analyzer: str = DEFAULT_ANALYZER,
    config: TokenizerConfig = DEFAULT_TOKENIZER,
) -> Iterator[Analysis]:
    """Like `analyze`, but lazily, with a progress bar. An interrupted run keeps its shards."""
    checked = check_texts(texts)
    with progress("Analysing", total=len(checked)) as bar:
        for shard in chunks_of(checked, len, SHARD_CHARACTERS):
            if folder := cache_folder():
                yield from _read_or_analyze(folder, shard, analyzer, config)
            else:
                yield from analyze(shard, analyzer, config)
            bar.update(len(shard))


def _read_or_analyze(
    folder: Path, texts: list[str], analyzer: str, config: TokenizerConfig
) -> list[Analysis]:
    words = [split_words(text, config) for text in texts]
    forms = [[word.text for word in text] for text in words]
    key = json.dumps([ANALYSIS_VERSION, find_analyzer(analyzer).fingerprint(), forms])
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json.gz"
    with contextlib.suppress(OSError, EOFError, ValueError, zlib.error):  # Missing, or damaged.
        return _read(path, words)
    analyses = analyze(texts, analyzer, config)
    with contextlib.suppress(OSError):  # A cache that cannot be written is skipped.
        _write(path, analyses)
    return analyses


def _read(path: Path, texts: list[list[NormalForm]]) -> list[Analysis]:
    stored = json.loads(gzip.decompress(path.read_bytes()))
    return [
        [
            Eojeol(word, tuple(map(Morpheme._make, morphemes)))
            for word, morphemes in zip(words, eojeols, strict=True)
        ]
        for words, eojeols in zip(texts, stored, strict=True)
    ]


def _write(path: Path, analyses: list[Analysis]) -> None:
    stored = [[eojeol.morphemes for eojeol in analysis] for analysis in analyses]
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(gzip.compress(json.dumps(stored, ensure_ascii=False).encode(), 3))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
