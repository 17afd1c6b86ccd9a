"""Morphological analysis that always ends and keeps offsets, with an optional cache on disk."""

import bisect
import contextlib
import functools
import gzip
import hashlib
import itertools
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import regex

from hsk_hf.config import DEFAULT_ANALYZER, DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.text.analyzers import Analyzer, KiwiAnalyzer, find_analyzer
from hsk_hf.text.display import progress
from hsk_hf.text.document import chunks_of
from hsk_hf.text.tags import UNKNOWN_TAG, Morpheme, Tagged, whole
from hsk_hf.text.words import NormalForm, check_texts, split_words

# Part of the key of cached analyses: raise it with any change to what `analyze` returns.
ANALYSIS_VERSION = 3
# Documents are analysed in pieces of about this many characters, which spreads them over the cores.
PIECE_LENGTH = 400
SHARD_CHARACTERS = 50_000  # Of the texts in one file of the cache.

# Kkma's cost grows exponentially within a run of Hangul, so long runs get a space.
_LONG_RUN = regex.compile(r"[가-힣ㄱ-ㅣ]{24}(?=[가-힣ㄱ-ㅣ])")
# Kkma would cut characters outside the Basic Multilingual Plane in two, so it sees stand-ins.
_ASTRAL_HANJA = regex.compile(r"[\U00020000-\U0003ffff]")
_ASTRAL = regex.compile(r"[\U00010000-\U0010ffff]")
_run_cache: ContextVar[Path | None] = ContextVar("run_cache", default=None)


class Eojeol(NamedTuple):
    word: NormalForm
    morphemes: tuple[Morpheme, ...]

    def as_written(self) -> "Eojeol":
        """Return the eojeol and its morphemes in the writer's spelling, for output."""
        word = self.word
        if word.text == word.written:
            return self
        restored = []
        for part in self.morphemes:
            read, written = word.text[part.start : part.end], word.written[part.start : part.end]
            # A base form may end otherwise than the letters that it covers.
            shared = next(n for n in range(len(read), -1, -1) if part.form.startswith(read[:n]))
            restored.append(part._replace(form=written[:shared] + part.form[shared:]))
        return Eojeol(word._replace(text=word.written), tuple(restored))


Analysis = list[Eojeol]


def analyze(
    texts: Sequence[object],
    analyzer: str | Analyzer = DEFAULT_ANALYZER,
    config: TokenizerConfig = DEFAULT_TOKENIZER,
) -> list[Analysis]:
    """Return the eojeols of each text. Each eojeol has at least one morpheme."""
    documents = [_pieces(split_words(text, config)) for text in check_texts(texts)]
    program = find_analyzer(analyzer) if isinstance(analyzer, str) else analyzer
    pieces, ready = list(itertools.chain.from_iterable(documents)), {}
    if isinstance(program, KiwiAnalyzer) and program.for_people:
        ready = program.by_eojeol(list({x: 0 for words, x in pieces if x == _joined(words)}))
    rest = [x for words, x in pieces if x not in ready or x != _joined(words)]
    analyses = _analyze_sources(rest, program) if rest else {}

    def eojeols(words: list[NormalForm], source: str) -> Iterator[Eojeol]:
        if source in ready and source == _joined(words):
            return map(Eojeol, words, ready[source])
        return _distribute(words, source, analyses[source])

    return [[x for piece in document for x in eojeols(*piece)] for document in documents]


def unanalyzed(text: str, config: TokenizerConfig = DEFAULT_TOKENIZER) -> Analysis:
    return [Eojeol(word, whole(word.text)) for word in split_words(text, config)]


def read(texts: Sequence[object], config: TokenizerConfig) -> list[Analysis]:
    """Return each text's eojeols, analysed only if the tokenizer's `config` asks for that."""
    if config.analyzes:
        return analyze(texts, config.analyzer, config)
    return [unanalyzed(text, config) for text in check_texts(texts)]


def _pieces(words: list[NormalForm]) -> list[tuple[list[NormalForm], str]]:
    """Cut a text into pieces, each with the string that the analyser is given for it."""

    def limit(last: NormalForm) -> int:
        return PIECE_LENGTH if last.text[-1] in ".?!" else 2 * PIECE_LENGTH

    if words and len(_joined(words)) < PIECE_LENGTH:
        return [(words, _source(words))]
    return [(piece, _source(piece)) for piece in chunks_of(words, lambda x: len(x.text), limit)]


def _joined(words: list[NormalForm]) -> str:
    return " ".join([word.text for word in words])


def _source(words: list[NormalForm]) -> str:
    text = _joined(words)
    return _LONG_RUN.sub(r"\g<0> ", _ASTRAL.sub("★", _ASTRAL_HANJA.sub("漢", text)))


def _analyze_sources(sources: Iterable[str], analyzer: Analyzer) -> dict[str, list[Morpheme]]:
    """Analyse each source, with spans counted over its characters other than spaces.

    When a source is refused as too ambiguous, or the answer has other characters than it had,
    the halves are analysed instead. No clock is involved, so load cannot change a token.
    """
    distinct = list(dict.fromkeys(sources))
    analyses: dict[str, list[Morpheme]] = {}
    halves: dict[str, tuple[str, str]] = {}
    for source, words in zip(distinct, analyzer.tag(distinct), strict=True):
        if morphemes := _align(source.replace(" ", ""), words):
            analyses[source] = morphemes
        elif len(source) == 1:
            analyses[source] = [Morpheme(source, UNKNOWN_TAG, 0, 1)]
        else:
            halves[source] = _halve(source)
    again = itertools.chain.from_iterable(halves.values())
    parts = _analyze_sources(again, analyzer) if halves else {}
    for source, (left, right) in halves.items():
        shift = len(left.replace(" ", ""))
        moved = [Morpheme(m.form, m.tag, m.start + shift, m.end + shift) for m in parts[right]]
        analyses[source] = parts[left] + moved
    return analyses


def _halve(source: str) -> tuple[str, str]:
    """Cut near the middle: between words, else where Hangul starts or stops, else anywhere."""
    for pattern in (" ", r"(?<=[가-힣])(?=[^가-힣])|(?<=[^가-힣])(?=[가-힣])"):
        if cuts := [match.start() for match in regex.finditer(pattern, source)]:
            break
    middle = len(source) // 2
    cut = min(cuts, key=lambda at: abs(at - middle), default=middle)
    return source[:cut], source[cut:].lstrip(" ")


def _align(letters: str, words: list[Tagged]) -> list[Morpheme]:
    """Place the morphemes, or return none if the analyser's words do not spell `letters`."""
    morphemes: list[Morpheme] = []
    at = 0
    for word in words:
        surface, placed = _placed(tuple(word))
        if not (placed and letters.startswith(surface, at)):
            return []
        morphemes += [Morpheme(form, tag, at + start, at + end) for form, tag, start, end in placed]
        at += len(surface)
    return morphemes if at == len(letters) else []


@functools.lru_cache(maxsize=50_000)
def _placed(word: tuple[str, ...]) -> tuple[str, list[tuple[str, str, int, int]]]:
    """Return an analyser's word without its spaces, and its morphemes with their spans in it."""
    surface, forms = word[0].replace(" ", ""), [form.replace(" ", "") for form in word[1::2]]
    if not (surface and forms and all(forms)):
        return surface, []
    rows = zip(forms, word[2::2], _spans(surface, forms), strict=True)
    return surface, [(form, tag, *span) for form, tag, span in rows]


def _spans(surface: str, forms: list[str]) -> list[tuple[int, int]]:
    """Match forms from both ends. Those left over, as 하 + 었 in 했, share what remains."""
    if len(forms) == 1:
        return [(0, len(surface))]
    head: list[tuple[int, int]] = []
    tail: list[tuple[int, int]] = []
    start, end = 0, len(surface)
    for form in forms:
        if not surface.startswith(form, start):
            break
        head.append((start, start := start + len(form)))
    for form in reversed(forms[len(head) :]):
        if not surface.endswith(form, start, end):
            break
        tail.insert(0, (end - len(form), end))
        end -= len(form)
    unmatched = len(forms) - len(head) - len(tail)
    if start == end:  # Nothing remains, as for 아 in 가 + 아: they share a neighbour's span.
        return head + (head[-1:] or tail[:1]) * unmatched + tail
    if unmatched:
        return head + [(start, end)] * unmatched + tail
    if head:  # Letters remain that no form spells: a neighbour takes them.
        return [*head[:-1], (head[-1][0], end), *tail]
    return [(start, tail[0][1]), *tail[1:]]


def _distribute(
    words: list[NormalForm], source: str, morphemes: list[Morpheme]
) -> Iterator[Eojeol]:
    """Hand the morphemes to the user's words, which analysers both split and join."""
    seen = source.replace(" ", "")
    edges = list(itertools.accumulate((len(word.text) for word in words), initial=0))
    shares: list[list[Morpheme]] = [[] for _ in words]
    for form, tag, start, end in morphemes:
        first = bisect.bisect_right(edges, start) - 1
        # The user's own characters replace stand-ins, and the parts of a divided form.
        if end <= edges[first + 1]:
            left, right = start - edges[first], end - edges[first]
            spelled = words[first].text[left:right] if seen[start:end] == form else form
            shares[first].append(Morpheme(spelled, tag, left, right))
            continue
        for index in range(first, bisect.bisect_left(edges, end)):
            text = words[index].text
            left, right = max(start - edges[index], 0), min(end - edges[index], len(text))
            shares[index].append(Morpheme(text[left:right], tag, left, right))
    return map(Eojeol, words, map(tuple, shares))


@contextlib.contextmanager
def caching_in(folder: Path | None) -> Iterator[None]:
    """Keep analyses in `folder`, which the caller deletes, so that a job makes each only once."""
    token = _run_cache.set(folder)
    try:
        yield
    finally:
        _run_cache.reset(token)


def read_cached(texts: Sequence[object], config: TokenizerConfig) -> Iterator[Analysis]:
    """Like `read`, but lazily, and through the cache if there is one."""
    if config.analyzes:
        return analyze_cached(texts, config.analyzer, config)
    return (unanalyzed(text, config) for text in check_texts(texts))


def analyze_cached(
    texts: Sequence[object],
    analyzer: str = DEFAULT_ANALYZER,
    config: TokenizerConfig = DEFAULT_TOKENIZER,
) -> Iterator[Analysis]:
    """Like `analyze`, but lazily, with a progress bar.

    The texts can be read back from analyses, so only HSK_CACHE or `caching_in` stores them.
    """
    checked, folder = check_texts(texts), os.environ.get("HSK_CACHE") or _run_cache.get()
    with progress("Analysing", total=len(checked)) as bar:
        for shard in chunks_of(checked, len, SHARD_CHARACTERS):
            if folder:
                yield from _read_or_analyze(Path(folder).expanduser(), shard, analyzer, config)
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
        stored = json.loads(gzip.decompress(path.read_bytes()))
        return [
            [Eojeol(word, tuple(map(Morpheme._make, x))) for word, x in zip(*text, strict=True)]
            for text in zip(words, stored, strict=True)
        ]
    analyses = analyze(texts, analyzer, config)
    with contextlib.suppress(OSError):  # A cache that cannot be written is skipped.
        _write(path, analyses)
    return analyses


def _write(path: Path, analyses: list[Analysis]) -> None:
    stored = [[eojeol.morphemes for eojeol in analysis] for analysis in analyses]
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(gzip.compress(json.dumps(stored, ensure_ascii=False).encode(), 3))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
