"""The query language, which is that of CWB and Sketch Engine: `[tag="ETM"] "수" "있.*"`."""

import functools
import operator
import unicodedata
from typing import NamedTuple

import regex

from hsk_hf.apps.corpus.fields import FIELDS, HEAD, NAMES, Budget, Comparison, Pattern, field_of
from hsk_hf.apps.corpus.matching import (
    CLOSING,
    OPENING,
    Automaton,
    Bracket,
    Choice,
    Part,
    Repeat,
    Series,
    Test,
)
from hsk_hf.apps.corpus.patterns import KINDS
from hsk_hf.errors import InputError
from hsk_hf.io.parses import Tree
from hsk_hf.text.words import JAMO_LETTERS

MAX_LENGTH, MAX_DEPTH, MAX_COUNT = 2000, 30, 100
TARGET = "target"  # The label that CWB's @ gives.

_TOKEN = regex.compile(
    r"""\s*(?:(?P<value>"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|“[^”]*+”)"""
    r"|\{[^{}]*+\}|</?s>|<s\s*+/>|[!=]==?|::|%?\w++|\S)",
    regex.DOTALL,
)
_REPEATS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
# The column that holds the `id` of each element. A match lies inside one of each in any case.
_ELEMENTS = {"s": "sent_id", "p": "newpar id", "doc": "newdoc id", "text": "newdoc id"}
_AFTER_WORDS = ("", ")", "|", ";", "within", "containing", "::", "&")


class Restriction(NamedTuple):
    """What `within` asks of a row's cell."""

    columns: tuple[str, ...]  # The first of these that the corpus has is meant.
    pattern: Pattern
    is_negated: bool


def quoted(value: str) -> str:
    """Return the value in a query that matches this text alone."""
    return '"' + regex.sub(r'[\\"^$.*+?()[\]{}|]', r"\\\g<0>", value) + '"'


def restriction(column: str, value: str) -> str:
    """Return the end of a query that keeps to the rows with this cell."""
    escaped = regex.sub(r'["\\]', r"\\\g<0>", column)
    name = column if regex.fullmatch(r"\w+", column) else f'"{escaped}"'
    return f" within <doc {name}={quoted(value)}/>"


class Query:
    """A compiled query.

    Attributes:
        matches: Yields a tree's matches.
        scheme: The scheme in which texts are parsed for it, if it implies one.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the query has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
        self.text = unicodedata.normalize("NFC", text)
        self.comparisons: list[Comparison] = []
        self.restrictions: list[Restriction] = []
        self.labels: set[str] = set()
        self.scheme: str | None = None
        self._tokens, self._at = list(_TOKEN.finditer(self.text.rstrip())), 0
        self._budget, self._brackets = Budget(), list[Bracket]()
        self.matches = Automaton(self._whole()).matches
        if any(comparison.field in KINDS for comparison in self.comparisons):
            self.scheme = self.scheme or "sejong"  # As for `hsk structures`.

    def _whole(self) -> Part:
        if self._peek().startswith("<s") and self._peek(1) == "containing":
            self._at += 2
            gap = Repeat(self._bracket(_every_word, []), 0, None)
            part: Part = Series([OPENING, gap, self._choice(0), gap, CLOSING])
        else:
            part = self._choice(0)
        while self._take("within"):
            self._within()
        if self._peek() in ("::", "&"):
            raise self._error("its conditions inside brackets; labels cannot be compared")
        self._take(";")
        self._expect("", "another word, `within` or its end")
        return part

    def _choice(self, depth: int) -> Part:
        choices: list[Part] = []
        while not choices or self._take("|"):
            parts = [self._labelled(depth)]
            while self._peek() not in _AFTER_WORDS:
                parts.append(self._labelled(depth))
            choices.append(Series(parts))
        return choices[0] if len(choices) == 1 else Choice(choices)

    def _labelled(self, depth: int) -> Part:
        """Parse a word or a group, with any label before it and any repeat after it."""
        labels, first = {TARGET} if self._take("@") else set(), len(self._brackets)
        if self._peek(1) == ":" and regex.fullmatch(r"\w+", self._peek()):
            labels.add(self._peek())
            self._at += 2
        part = self._repeated(self._atom(depth))
        for bracket in self._brackets[first:]:
            bracket.labels |= labels
        self.labels |= labels
        return part

    def _atom(self, depth: int) -> Part:
        if (token := self._peek()).startswith(("<s", "</s")):
            self._at += 1
            if token in (OPENING, CLOSING):
                return token
            return Series([OPENING, Repeat(self._bracket(_every_word, []), 1, None), CLOSING])
        if self._take("("):
            part = self._choice(self._deeper(depth))
            self._expect(")", ") or |")
            return part
        wanted: list[Comparison] = []
        is_negated = self._take("!")
        if self._is_value():
            test = self._comparison("word", "", wanted)
        else:
            self._expect("[", 'a bracket, as in [word="비가"], or a word in quotes')
            test = _every_word if self._peek() == "]" else self._expression(depth, wanted)
            self._expect("]", "], & or |")
        return self._bracket(_negated(test), []) if is_negated else self._bracket(test, wanted)

    def _bracket(self, test: Test, wanted: list[Comparison]) -> Bracket:
        self._brackets.append(Bracket(test, wanted))
        return self._brackets[-1]

    def _repeated(self, part: Part) -> Part:
        if (token := self._peek()) in _REPEATS:
            least, most = _REPEATS[token]
        elif token.startswith("{"):
            count = regex.fullmatch(
                r"\{(?=.*\d)([0-9]{0,3})(,([0-9]{0,3}))?\}", "".join(token.split())
            )
            least = int(count[1] or 0) if count else MAX_COUNT + 1
            most = least if not count or not count[2] else int(count[3]) if count[3] else None
            if not least <= (MAX_COUNT if most is None else most) <= MAX_COUNT:
                raise self._error(f"a count such as {{2}} or {{0,3}}, up to {MAX_COUNT}")
        else:
            return part
        self._at += 1
        return Repeat(part, least, most)

    def _expression(self, depth: int, wanted: list[Comparison]) -> Test:
        """Parse conditions that are joined by `|`, or by `&`, which binds more tightly."""
        choices: list[Test] = []
        while not choices or self._take("|"):
            test = self._condition(depth, wanted)
            tests = [test]
            while self._take("&"):
                tests.append(self._condition(depth, wanted))
            choices.append(test if len(tests) == 1 else functools.partial(_all, tests))
        return choices[0] if len(choices) == 1 else functools.partial(_any, choices)

    def _condition(self, depth: int, wanted: list[Comparison]) -> Test:
        if self._take("!"):
            return _negated(self._condition(self._deeper(depth), []))
        if self._take("("):
            test = self._expression(self._deeper(depth), wanted)
            self._expect(")", "), & or |")
            return test
        if (name := self._peek()) not in NAMES:
            raise self._error(f"one of {', '.join(FIELDS)}, or one of them after {HEAD}")
        self._at += 1
        is_negated, flags = self._operator()
        test = self._comparison(
            name, flags + "c" * name.endswith("lc"), [] if is_negated else wanted
        )
        return _negated(test) if is_negated else test

    def _operator(self) -> tuple[bool, str]:
        """Return whether it negates, and the flag `l` if it compares literally, as `==` does."""
        if (token := self._peek()) not in ("=", "!=", "==", "!=="):
            raise self._error("= or !=")
        self._at += 1
        return token[0] == "!", "l" * token.endswith("==")

    def _pattern(self, flags: str, field: str = "") -> Pattern:
        if not self._is_value():
            raise self._error("a value between a pair of quotes")
        stated = self._peek(1) if self._peek(1).startswith("%") else ""
        # Some analysers write the ending ㄴ as a final consonant, which looks the same.
        value = self._peek()[1:-1].translate(JAMO_LETTERS if field in ("lemma", "morpheme") else {})
        try:
            pattern = Pattern(value, flags + stated, self._budget)
        except ValueError as error:
            raise self._error(f"a regular expression ({error})") from error
        self._at += 1
        if stated and not regex.fullmatch("%[cdl]+", stated):
            raise self._error("one of the flags %c, %d and %l")
        self._at += bool(stated)
        return pattern

    def _comparison(self, name: str, flags: str, wanted: list[Comparison]) -> Test:
        pattern = self._pattern(flags, field := field_of(name))
        self.comparisons.append(comparison := Comparison(field, pattern))
        if field == "relation" and (letter := regex.search(r"(?<!\\)[A-Za-z]", pattern.text)):
            self.scheme = "sejong" if letter[0].isupper() else "ud"
        if name.startswith(HEAD):
            return functools.partial(comparison.among, of_heads=True)
        wanted.append(comparison)
        return comparison.among

    def _within(self) -> None:
        if self._peek().startswith("<s") or self._peek() in _ELEMENTS:
            self._at += 1
            return
        if not self._take("<") or (element := self._peek()) not in _ELEMENTS:
            raise self._error('<s/>, or a column and its value, as in <doc genre="news"/>')
        self._at += 1
        while self._is_value() or regex.fullmatch(r"\w+", self._peek()):
            name = (
                regex.sub(r"\\(.)", r"\1", self._peek()[1:-1]) if self._is_value() else self._peek()
            )
            self._at += 1
            is_negated, flags = self._operator()
            columns = (name, _ELEMENTS[element]) if name == "id" else (name,)
            self.restrictions.append(Restriction(columns, self._pattern(flags), is_negated))
            self._take("&")
        self._take("/")
        self._expect(">", "/>")

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise self._error(f"at most {MAX_DEPTH} levels of ( and !")
        return depth + 1

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at][0].strip() if at < len(self._tokens) else ""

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
        at = self._tokens[self._at].end() - len(token) if token else len(self.text)
        place = f"{self.text[max(at - 30, 0) : at]}▶{self.text[at : at + 30]}"
        return InputError(f"the query needs {expected}, at character {at + 1}: {place}")


def _every_word(tree: Tree, words: int) -> int:
    return words


def _negated(test: Test) -> Test:
    return lambda tree, words: words ^ test(tree, words)


def _any(tests: list[Test], tree: Tree, words: int) -> int:
    return functools.reduce(operator.or_, (test(tree, words) for test in tests))


def _all(tests: list[Test], tree: Tree, words: int) -> int:
    for test in tests:
        words = words and test(tree, words)
    return words
