"""Analyses on disk, in shards keyed by content and settings, so that a second run skips them."""

import contextlib
import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from huggingface_hub import cached_assets_path

from hsk_hf.config import DEFAULT_ANALYZER, DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.text.analysis import ANALYSIS_VERSION, Analysis, Eojeol, analyze, unanalyzed
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.display import progress
from hsk_hf.text.tags import Morpheme
from hsk_hf.text.words import NormalForm, check_texts, split_words

SHARD_CHARACTERS = 50_000


def cache_folder() -> Path:
    named = os.environ.get("HSK_CACHE")
    return Path(named).expanduser() if named else cached_assets_path("hsk_hf", "analyses")


def read_cached(texts: Sequence[object], reading: TokenizerConfig) -> Iterator[Analysis]:
    """Like `read`, but lazily."""
    if reading.analyzes:
        return analyze_cached(texts, reading.analyzer, reading)
    return (unanalyzed(text, reading) for text in check_texts(texts))


def analyze_cached(
    texts: Sequence[object],
    analyzer: str = DEFAULT_ANALYZER,
    config: TokenizerConfig = DEFAULT_TOKENIZER,
) -> Iterator[Analysis]:
    """Like `analyze`, but lazily, with a progress bar. An interrupted run keeps its shards."""
    checked, fingerprint = check_texts(texts), find_analyzer(analyzer).fingerprint()
    with progress("Analysing", total=len(checked)) as bar:
        for shard in _shards(checked):
            words = [split_words(text, config) for text in shard]
            key = json.dumps(
                [ANALYSIS_VERSION, fingerprint, [[w.text for w in one] for one in words]]
            )
            name = f"{hashlib.sha256(key.encode()).hexdigest()}.json.gz"
            try:
                analyses = _read(cache_folder() / name, words)
            except (OSError, EOFError, ValueError, zlib.error):  # Missing, or fails its checksum.
                analyses = analyze(shard, analyzer, config)
                with contextlib.suppress(OSError):  # A cache that cannot be written is skipped.
                    _write(cache_folder() / name, analyses)
            yield from analyses
            bar.update(len(shard))


def _shards(texts: list[str]) -> Iterator[list[str]]:
    first = characters = 0
    for stop, text in enumerate(texts, start=1):
        characters += len(text)
        if characters >= SHARD_CHARACTERS or stop == len(texts):
            yield texts[first:stop]
            first, characters = stop, 0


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
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(gzip.compress(json.dumps(stored, ensure_ascii=False).encode(), 3))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
