"""A regular expression over a sentence's words, matched in time that is linear in both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hsk_hf.apps.corpus.fields import Comparison
from hsk_hf.errors import InputError
from hsk_hf.io.parses import Tree

MAX_PARTS = 5000  # Of a query, with its counted repeats written out.
OPENING, CLOSING = "<s>", "</s>"

# Keeps some of a set of words. A set has a byte for each word, so & and | work on all at once.
Test = Callable[[Tree, int], int]


@dataclass(eq=False)
class Bracket:
    """The part of a query that takes one word."""

    test: Test
    wanted: list[Comparison]  # What it asks of the word itself, and not under a `!`.
    labels: set[str] = field(default_factory=set)


class Series(NamedTuple):
    parts: list["Part"]


class Choice(NamedTuple):
    parts: list["Part"]


class Repeat(NamedTuple):
    part: "Part"
    least: int
    most: int | None


Part = Bracket | Series | Choice | Repeat | str  # A string is an edge of the sentence.
Trail = tuple[Bracket, "Trail"] | None  # The brackets that a thread has passed, the latest first.


class Match(NamedTuple):
    start: int
    brackets: list[Bracket]  # The one that took each word.

    @property
    def words(self) -> range:
        return range(self.start, self.start + len(self.brackets))


class State(NamedTuple):
    """A state that takes a word, asks for an edge, or only branches. The last has no successor."""

    condition: Bracket | str | None
    successors: list[int]


class Automaton:
    """Thompson's automaton for a query, which reads a sentence from its end.

    Where two threads meet, the one that began nearer the end goes on. So one pass gives the longest
    match from every word, and no state is visited twice for a word.
    """

    def __init__(self, query: Part) -> None:
        self._states, self._parts = [State(None, [])], 0
        self._entry = self._add(query, 0)
        self._required = _required(query)
        self._brackets = {x.condition for x in self._states if isinstance(x.condition, Bracket)}
        reached = self._closure([self._entry], (None, OPENING, CLOSING))
        if 0 in reached:
            raise InputError("every part of the query is optional; one must match a word")
        self._last = {self._states[state].condition for state in reached} & self._brackets
        if not self._can_match():
            raise InputError(f"the query cannot match: {OPENING} comes first, and {CLOSING} last")

    def _add(self, part: Part, then: int) -> int:
        """Add the states that read a part and go on to `then`, and return the first."""
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise InputError(f"the query's repeats make more than {MAX_PARTS:,} parts; use * or +")
        if isinstance(part, Series):
            for inner in part.parts:
                then = self._add(inner, then)
            return then
        if isinstance(part, Choice):
            return self._state(None, *(self._add(inner, then) for inner in part.parts))
        if not isinstance(part, Repeat):
            return self._state(part, then)
        entry, copies = then, part.least
        if part.most is None:
            loop = self._state(None, then)
            self._states[loop].successors.insert(0, body := self._add(part.part, loop))
            entry, copies = (body, copies - 1) if copies else (loop, 0)
        for _ in range(part.least, part.most or 0):
            entry = self._state(None, self._add(part.part, entry), then)
        for _ in range(copies):
            entry = self._add(part.part, entry)
        return entry

    def _state(self, condition: Bracket | str | None, *successors: int) -> int:
        self._states.append(State(condition, list(successors)))
        return len(self._states) - 1

    def _closure(self, starts: list[int], passable: object) -> set[int]:
        """Return the states that can be reached through those whose condition is `passable`."""
        reached, waiting = set(starts), list(starts)
        while waiting:
            condition, successors = self._states[waiting.pop()]
            if condition in passable:  # type: ignore[operator]
                waiting += set(successors) - reached
                reached.update(successors)
        return reached

    def _can_match(self) -> bool:
        """Return whether some path has its edges outside its words."""
        states = self._closure([self._entry], {None, CLOSING})
        states = self._closure(list(states), {None, *self._brackets})
        return 0 in self._closure(list(states), {None, OPENING})

    def matches(self, tree: Tree) -> Iterator[Match]:
        """Yield the longest match from each word, unless it lies inside the match before it."""
        every_word = int.from_bytes(b"\1" * len(tree.words))
        for bracket in self._required:
            if not bracket.test(tree, every_word):
                return
        reached = 0
        for start, stop, trail in reversed(self._longest(tree, every_word)):
            if stop > reached:
                reached, brackets = stop, []
                while trail:
                    bracket, trail = trail
                    brackets.append(bracket)
                yield Match(start, brackets)

    def _longest(self, tree: Tree, every_word: int) -> list[tuple[int, int, Trail]]:
        size, states = len(tree.words), self._states
        # A leading 0 lets a gap's number, from 0 to `size`, index the word before that gap.
        takes = {
            x: (x.test(tree, every_word) << 8).to_bytes(size + 1, "little") for x in self._brackets
        }
        may_end = bytes(map(max, bytes(size + 1), *(takes[bracket] for bracket in self._last)))  # type: ignore[index]
        longest, threads = [], list[tuple[int, int, Trail]]()
        for gap in range(size, -1, -1):
            if may_end[gap]:
                threads.append((self._entry, gap, None))
            elif not threads:
                continue
            waiting, threads, visited = threads[::-1], [], set()
            while waiting:
                state, stop, trail = waiting.pop()
                if state in visited:
                    continue
                visited.add(state)
                condition, successors = states[state]
                if isinstance(condition, Bracket):
                    if takes[condition][gap]:
                        threads.append((successors[0], stop, (condition, trail)))
                elif not successors:
                    longest.append((gap, stop, trail))
                elif condition is None or gap == (0 if condition == OPENING else size):
                    waiting += [(successor, stop, trail) for successor in reversed(successors)]
        return longest


def _required(part: Part) -> list[Bracket]:
    """Return brackets that take a word in every match, by which most sentences are passed over."""
    if isinstance(part, Series):
        return [bracket for inner in part.parts for bracket in _required(inner)]
    if isinstance(part, Repeat) and part.least:
        return _required(part.part)
    return [part] if isinstance(part, Bracket) else []
