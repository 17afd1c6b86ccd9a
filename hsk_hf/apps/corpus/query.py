"""Queries in the style of CQL: a bracket for each eojeol, as in `[word="수"] [word="있.*"]`."""

import functools
import math
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from hsk_hf.errors import InputError
from hsk_hf.io.parses import CorpusWord
from hsk_hf.text.lemmas import dictionary_form, morphemes_of
from hsk_hf.text.tags import TAGS, standard_tag
from hsk_hf.text.words import southern

MAX_LENGTH, MAX_DEPTH, MAX_REPEATS = 2000, 30, 100
VALUE_SECONDS = 1.0  # For one pattern on one word.

_TOKEN = regex.compile(
    r"""\s*(?:(?P<value>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|“[^”]*”)"""
    r"|(?P<other>\{[^{}]*\}|!=|\w+|\S))",
    regex.DOTALL,
)
_REPEATS = {"?": (0, 1), "*": (0, MAX_REPEATS), "+": (1, MAX_REPEATS)}
HEAD = "head_"
_EDGE_MARKS = regex.compile(r"^\p{P}+|\p{P}+$")

Values = tuple[str, ...]
Test = Callable[[list[CorpusWord], int], bool]  # Of a sentence's word.


@functools.lru_cache(maxsize=100_000)
def _wordings(text: str) -> Values:
    whole = unicodedata.normalize("NFC", text)
    return _EDGE_MARKS.sub("", whole) or whole, whole


@functools.lru_cache(maxsize=100_000)
def _lemmas(lemma: str, tag: str) -> Values:
    return dictionary_form(morphemes_of(lemma, tag)) or lemma, lemma


@functools.lru_cache(maxsize=100_000)
def _morphemes(lemma: str, tag: str) -> Values:
    pairs = morphemes_of(lemma, tag)
    return (*(f"{form}/{name}" for form, name in pairs), *(form for form, _ in pairs))


# Each field gives the values by which a word may match. Matches are counted by the first.
FIELDS: dict[str, Callable[[CorpusWord], Values]] = {
    "word": lambda word: _wordings(word.text),
    "lemma": lambda word: _lemmas(word.lemma, word.tag),
    "tag": lambda word: (word.tag,),
    "relation": lambda word: (word.relation,),
    "upos": lambda word: (word.upos,),
    "morpheme": lambda word: _morphemes(word.lemma, word.tag),
    "southern": lambda word: tuple(map(southern, _wordings(word.text))),
}
# A value without wildcards also matches one of these.
PARTS: dict[str, Callable[[CorpusWord], list[str]]] = {
    "lemma": lambda word: word.lemma.split("+"),
    "tag": lambda word: word.tag.split("+"),
}
NAMES = (*FIELDS, *(HEAD + name for name in FIELDS))


def value_of(name: str, words: list[CorpusWord], at: int) -> str:
    """Return the value of a word's field. The root has none for a `head_` field."""
    at = words[at].head - 1 if name.startswith(HEAD) else at
    return "" if at < 0 else next(iter(FIELDS[name.removeprefix(HEAD)](words[at])), "")


class Comparison(NamedTuple):
    """A field and the pattern that the query compares it with, whether under = or !=."""

    field: str
    pattern: "regex.Pattern[str]"
    test: Callable[[CorpusWord], bool]


class Step(NamedTuple):
    """A bracket, and how many words in a row it takes."""

    test: Test
    least: int
    most: int


class Query:
    """A compiled query.

    Attributes:
        comparisons: Its comparisons, with a list of alternatives such as `obj|nsubj` taken apart.
        scheme: The scheme whose relations it names, if it names any.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the query has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
        self._text = unicodedata.normalize("NFC", text)
        self._tokens, self._at = list(_TOKEN.finditer(self._text)), 0
        self.comparisons: list[Comparison] = []
        self.scheme: str | None = None
        self._steps = [self._step()]
        while self._peek():
            self._steps.append(self._step())
        if not any(step.least for step in self._steps):
            raise InputError("every part of the query is optional; one must match a word")

    def matches(self, words: list[CorpusWord]) -> Iterator[tuple[int, int]]:
        """Yield the longest match from each word, unless it lies inside the match before it."""
        (first, least, _), reached = self._steps[0], 0
        for start in range(len(words)):
            if least and not first(words, start):
                continue
            stops = {start}
            for step in self._steps:
                stops = {end for stop in stops for end in _ends(step, words, stop)}
            if stops and max(stops) > reached:
                yield start, (reached := max(stops))

    def _step(self) -> Step:
        if self._is_value():
            test = self._comparison("word")
        else:
            self._expect("[", 'a bracket, as in [word="비가"], or a word in quotes')
            test = (lambda *_: True) if self._peek() == "]" else self._expression(0)
            self._expect("]", "], & or |")
        return Step(test, *self._repeats())

    def _repeats(self) -> tuple[int, int]:
        if (token := self._peek()) in _REPEATS:
            least, most = _REPEATS[token]
        elif token.startswith("{"):
            count = regex.fullmatch(r"\{ *([0-9]{1,3}) *(?:(,) *([0-9]{0,3}) *)?\}", token)
            least = int(count[1]) if count else 1
            most = (int(count[3] or MAX_REPEATS) if count[2] else least) if count else 0
            if not least <= most <= MAX_REPEATS:
                raise self._error(f"a count such as {{2}} or {{0,3}}, up to {MAX_REPEATS}")
        else:
            return 1, 1
        self._at += 1
        return least, most

    def _expression(self, depth: int, operator: str = "|") -> Test:
        """Parse operands that are joined by `|`, or by `&`, which binds more tightly."""
        is_or, tests = operator == "|", list[Test]()
        while not tests or self._take(operator):
            tests.append(self._expression(depth, "&") if is_or else self._condition(depth))
        combine = any if is_or else all
        return tests[0] if len(tests) == 1 else lambda *word: combine(x(*word) for x in tests)

    def _condition(self, depth: int) -> Test:
        if depth > MAX_DEPTH:
            raise self._error(f"at most {MAX_DEPTH} levels of ( and !")
        if self._take("!"):
            return _negated(self._condition(depth + 1))
        if self._take("("):
            test = self._expression(depth + 1)
            self._expect(")", "), & or |")
            return test
        if (name := self._peek()) not in NAMES:
            raise self._error(f"one of {', '.join(FIELDS)}, or one of them after {HEAD}")
        self._at += 1
        if self._take("!="):
            return _negated(self._comparison(name))
        self._expect("=", "= or !=")
        return self._comparison(name)

    def _comparison(self, name: str) -> Test:
        if not self._is_value():
            raise self._error("a value between a pair of quotes")
        value, field = self._peek()[1:-1], name.removeprefix(HEAD)
        try:
            # The library writes a repeat out, so large or nested ones would fill the memory.
            counts = [int(x[:9]) + 1 for x in regex.findall(r"(?<!\\[pPNx])\{ *([0-9]+)", value)]
            if math.prod(counts) > MAX_REPEATS**2:
                raise ValueError("it repeats too often")
            pattern = regex.compile(value)
        except (regex.error, ValueError, KeyError, RecursionError, OverflowError) as error:
            raise self._error(f"a regular expression ({error})") from error
        self._at += 1
        alternatives = value.split("|") if regex.fullmatch(r"[\w:/]+(\|[\w:/]+)+", value) else []
        for part in list(map(regex.compile, alternatives)) or [pattern]:
            self.comparisons.append(Comparison(field, part, _word_test(field, part)))
        if field == "relation" and (letter := regex.search(r"(?<!\\)[A-Za-z]", value)):
            self.scheme = "sejong" if letter[0].isupper() else "ud"
        test = _word_test(field, pattern)
        if name == field:
            return lambda words, at: test(words[at])
        return lambda words, at: bool(head := words[at].head) and test(words[head - 1])

    def _peek(self) -> str:
        return self._tokens[self._at][0].strip() if self._at < len(self._tokens) else ""

    def _is_value(self) -> bool:
        return self._at < len(self._tokens) and self._tokens[self._at]["value"] is not None

    def _take(self, token: str) -> bool:
        self._at += (is_next := self._peek() == token)
        return is_next

    def _expect(self, token: str, described: str) -> None:
        if not self._take(token):
            raise self._error(described)

    def _error(self, expected: str) -> InputError:
        token = self._peek()
        at = self._tokens[self._at].end() - len(token) if token else len(self._text)
        place = f"{self._text[max(at - 30, 0) : at]}▶{self._text[at : at + 30]}"
        return InputError(f"the query needs {expected}, at character {at + 1}: {place}")


def _ends(step: Step, words: list[CorpusWord], start: int) -> range:
    stop, limit = start, min(start + step.most, len(words))
    while stop < limit and step.test(words, stop):
        stop += 1
    return range(start + step.least, stop + 1)


def _negated(test: Test) -> Test:
    return lambda words, at: not test(words, at)


def _word_test(field: str, pattern: "regex.Pattern[str]") -> Callable[[CorpusWord], bool]:
    values, parts = FIELDS[field], PARTS.get(field)
    plain = (
        set(pattern.pattern.split("|")) if regex.fullmatch(r"[\w|]+", pattern.pattern) else set()
    )
    if field == "tag":  # Kkma's names, as JSON has them.
        plain |= {standard_tag(name) for name in plain if name in TAGS}

    @functools.lru_cache(maxsize=100_000)
    def accepts(candidates: tuple[str, ...]) -> bool:
        try:
            return any(pattern.fullmatch(value, timeout=VALUE_SECONDS) for value in candidates)
        except (TimeoutError, MemoryError) as error:
            message = f"the pattern {pattern.pattern!r:.60} takes too long on {candidates[0]!r:.40}"
            raise InputError(message) from error

    if plain and parts:
        return lambda word: not plain.isdisjoint(parts(word)) or accepts(values(word))
    return lambda word: accepts(values(word))
