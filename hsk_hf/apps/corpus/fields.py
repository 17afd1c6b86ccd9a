"""What a query can ask of a word, and why no word of a corpus may have a value that it asks for."""

import functools
import math
import time
import unicodedata
from collections.abc import Callable, Iterable
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeVar

import regex

from hsk_hf.apps.corpus.patterns import KINDS, Structure, structures_in, units_of
from hsk_hf.errors import InputError
from hsk_hf.io.parses import CACHED_WORDS, Tree, sejong_morphemes
from hsk_hf.text.lemmas import PREDICATE_TAGS, dictionary_form
from hsk_hf.text.tags import KAIST_TAGS, TAGS, relation_scheme, sejong_tag, standard_tag
from hsk_hf.text.words import JAMO_LETTERS, southern

HEAD = "head_"
MAX_PATTERN_SIZE = 10_000  # With its counted repeats written out.
# A pattern may take this long on a value, and a query's patterns this much longer in all.
SECONDS_PER_VALUE, SPARE_SECONDS = 0.001, 1.0

_EDGE_MARKS = regex.compile(r"^\p{P}+|\p{P}+$")
_NAMES = regex.compile(r"[\w:/]+(\|[\w:/]+)*")  # A list of values without wildcards.
_SEJONG_TAGS = sorted(set(map(standard_tag, TAGS[1:])))
_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"
_UD = """acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse
dislocated expl fixed flat goeswith iobj list mark nmod nmod:poss nsubj nummod obj obl orphan
parataxis punct reparandum root vocative xcomp"""
RELATIONS = {
    "ud": _UD.split(),
    "sejong": [
        category + function
        for category in ("NP", "VP", "VNP", "AP", "DP", "IP", "X", "L", "R")
        for function in ("", "_SBJ", "_OBJ", "_MOD", "_AJT", "_CMP", "_CNJ")
    ],
}

Result = TypeVar("Result")
Values = tuple[str, ...]
Analysis = tuple[str, str]  # A LEMMA and an XPOS.


def _wordings(word: str) -> Values:
    whole = unicodedata.normalize("NFC", word)
    return (whole,) if whole.isalnum() else (_EDGE_MARKS.sub("", whole) or whole, whole)


def _lemmas(analysis: Analysis) -> Values:
    morphemes, forms = sejong_morphemes(*analysis), analysis[0].translate(JAMO_LETTERS)
    units = units_of(*analysis) if _may_lack_spaces(analysis[1]) else ()
    cited = [unit.cited for unit in units if unit]
    return dictionary_form(morphemes) or analysis[0], forms, *cited, *forms.split("+")


@functools.lru_cache(maxsize=CACHED_WORDS)
def _may_lack_spaces(xpos: str) -> bool:
    """Return whether a word with these tags has several units, whatever its forms are."""
    return len(units_of("+".join("안" * len(xpos.split("+"))), xpos)) > 1


def _tagged(tree: Tree) -> Iterable[Analysis]:
    """Leave out each lemma that `sejong_tag` has no need of, so that far fewer keys differ."""
    return [(lemma if "paa" in x or "nn" in x else "", x) for lemma, x in _analyses(tree)]


def _tags(analysis: Analysis) -> Values:
    lemma, tags = analysis[0], analysis[1].split("+")
    forms = lemma.split("+") if lemma.count("+") + 1 == len(tags) else repeat("")
    sejong = [*map(sejong_tag, forms, tags)] if analysis[1] else []
    return "+".join(sejong), *sejong


def _morphemes(analysis: Analysis) -> Values:
    pairs = sejong_morphemes(*analysis)
    whole = "+".join(f"{form}/{tag}" for form, tag in pairs)
    return whole, *(value for pair in pairs for value in _of_morpheme("morpheme", *pair))


def _of_morpheme(field: str, form: str, tag: str) -> Values:
    """Return the values by which one morpheme may match."""
    forms = (form, f"{form}다") if tag in PREDICATE_TAGS else (form,)
    tagged = tuple(f"{form}/{tag}" for form in forms)
    return {"lemma": forms, "tag": (tag,), "morpheme": (*tagged, form)}.get(field, ())


def _analyses(tree: Tree) -> Iterable[Analysis]:
    return zip(tree.lemmas, tree.xpos, strict=False)


def once_per_tree(compute: Callable[[Tree], Result]) -> Callable[[Tree], Result]:
    """Keep a function's result for the latest tree, whose matches all ask for it in turn."""
    latest: tuple[Tree, Result] | None = None

    @functools.wraps(compute)
    def cached(tree: Tree) -> Result:
        nonlocal latest
        if (known := latest) is None or known[0] is not tree:
            latest = known = tree, compute(tree)
        return known[1]

    return cached


@once_per_tree
def structures_by_anchor(tree: Tree) -> list[list[Structure]]:
    """Return the structures that each word is the anchor of."""
    anchored: list[list[Structure]] = [[] for _ in tree.words]
    for structure in structures_in(tree):
        anchored[structure.anchor].append(structure)
    return anchored


def _patterns(kind: str, tree: Tree) -> Iterable[Values]:
    for structures in structures_by_anchor(tree):
        yield tuple(structure.pattern for structure in structures if structure.kind == kind)


class Field(NamedTuple):
    """`column` gives a key for each word, and `values` all that such a word may match by."""

    column: Callable[[Tree], Iterable[Any]]
    values: Callable[[Any], Values]  # Matches are counted by the first.


FIELDS = {
    "word": Field(lambda tree: tree.words, _wordings),
    "lemma": Field(_analyses, _lemmas),
    "tag": Field(_tagged, _tags),
    "morpheme": Field(_analyses, _morphemes),
    "xpos": Field(lambda tree: tree.xpos, lambda xpos: (xpos, *xpos.split("+"))),
    "upos": Field(lambda tree: tree.upos, lambda upos: (upos,)),
    "relation": Field(lambda tree: tree.relations, lambda relation: (relation,)),
    "southern": Field(lambda tree: tree.words, lambda word: tuple(map(southern, _wordings(word)))),
    **{kind: Field(functools.partial(_patterns, kind), tuple) for kind in KINDS},
}
# What other tools call them. Sketch Engine's last two ignore case.
ALIASES = {"form": "word", "pos": "tag", "deprel": "relation", "lc": "word", "lemma_lc": "lemma"}
NAMES = [prefix + name for prefix in ("", HEAD) for name in (*FIELDS, *ALIASES)]


def field_of(name: str) -> str:
    """Return the key of `FIELDS` for any of `NAMES`."""
    return ALIASES.get(name := name.removeprefix(HEAD), name)


@functools.lru_cache(maxsize=CACHED_WORDS)
def counted_value(field: str, key: object) -> str:
    """Return the value by which a word is counted, from its key in the field's column."""
    return next(iter(FIELDS[field].values(key)), "")


@once_per_tree
def _columns(tree: Tree) -> dict[str, list[object]]:
    return {}


def values_of(name: str, tree: Tree, words: Iterable[int]) -> list[str]:
    """Return the words' values of a field. The root has none for a `head_` field."""
    field, columns = field_of(name), _columns(tree)
    keys = columns.get(field) or columns.setdefault(field, [*FIELDS[field].column(tree)])
    places = (tree.heads[at] - 1 for at in words) if name.startswith(HEAD) else words
    return ["" if at < 0 else counted_value(field, keys[at]) for at in places]


class Budget:
    """The spare processor time that a query's patterns have left. It keeps their cost linear."""

    seconds = SPARE_SECONDS


class Pattern:
    """A regular expression for a whole value, with CWB's flags `c`, `d` and `l`.

    Raises:
        ValueError: It is none.
    """

    def __init__(self, text: str, flags: str, budget: Budget) -> None:
        self.text, self._flags, self._budget = text, flags, budget
        source = self._folded(text)
        if "l" in flags:
            source = regex.escape(regex.sub(r"""\\(["'\\])""", r"\1", source))
        # The library writes a repeat out, so large or nested ones would fill the memory.
        counts = [int(x[:9]) + 1 for x in regex.findall(r"(?<!\\[pPNx])\{ *([0-9]+)", source)]
        if math.prod(counts) > MAX_PATTERN_SIZE:
            raise ValueError("it repeats too often")
        try:
            self._compiled = regex.compile(source, regex.IGNORECASE if "c" in flags else 0)
        except (regex.error, KeyError, RecursionError, OverflowError) as error:
            raise ValueError(error) from error
        # Reading the clock costs more than a match, and one repeat alone cannot backtrack far.
        is_simple = len(regex.findall(r"[*+?]", source)) < 2 and not regex.search("[({]", source)
        self._timeout = None if is_simple else SECONDS_PER_VALUE
        self._names = set(source.split("|")) if not flags and _NAMES.fullmatch(source) else None

    def _folded(self, text: str) -> str:
        if "d" not in self._flags:
            return text
        bare = regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", text))
        return unicodedata.normalize("NFC", bare)

    def alternatives(self) -> list["Pattern"]:
        """Return a pattern for each value in a list such as `obj|nsubj`, or else this one."""
        names = self.text.split("|") if _NAMES.fullmatch(self.text) else []
        is_list = len(names) > 1 and "l" not in self._flags
        return [Pattern(name, self._flags, self._budget) for name in names] if is_list else [self]

    def accepts(self, values: Iterable[str], partial: bool = False) -> bool:
        """Return whether any of the values matches or, with `partial`, begins one that would."""
        if self._names and not partial:
            return not self._names.isdisjoint(values)
        for value in map(self._folded, values) if "d" in self._flags else values:
            try:
                match = self._compiled.fullmatch(value, partial=partial, timeout=self._timeout)
            except (TimeoutError, MemoryError):
                match = self._slow_match(value, partial)
            if match:
                return True
        return False

    def _slow_match(self, value: str, partial: bool) -> object:
        began = time.thread_time()
        try:
            if self._budget.seconds <= 0:
                raise TimeoutError
            return self._compiled.fullmatch(value, partial=partial, timeout=SPARE_SECONDS)
        except (TimeoutError, MemoryError) as error:
            raise InputError(f"the query's pattern {self.text!r:.60} takes too long") from error
        finally:
            self._budget.seconds -= time.thread_time() - began


class _Answers(dict[Any, bool]):
    """A test's answers by its argument. A look-up needs no call into Python."""

    def __init__(self, test: Callable[[Any], bool]) -> None:
        self._test = test

    def __missing__(self, key: object) -> bool:
        if len(self) >= CACHED_WORDS:
            self.clear()
        self[key] = answer = self._test(key)
        return answer


class Comparison:
    """A field and the pattern that a query compares it with, whether under = or !=."""

    def __init__(self, field: str, pattern: Pattern) -> None:
        self.field, self.pattern, self._has_matched = field, pattern, False
        self._column, self._answers = FIELDS[field].column, _Answers(self._test)
        names = pattern.text.split("|") if field == "tag" and _NAMES.fullmatch(pattern.text) else []
        self._kkma_tags = {
            standard_tag(name) for name in names if name in TAGS
        }  # As JSON has them.
        # A tag of the file's own is meant only where the pattern spells it out, or is lower case.
        is_lower = regex.search(r"(?<!\\)[a-z]", pattern.text)
        self._takes_own_tags = field == "tag" and bool(names or is_lower)

    def alternatives(self) -> list["Comparison"]:
        """Return a comparison for each value in a list such as `obj|nsubj`, or else this one."""
        parts = self.pattern.alternatives()
        return [Comparison(self.field, part) for part in parts] if len(parts) > 1 else [self]

    def __str__(self) -> str:
        return f'{self.field}="{self.pattern.text:.60}"'

    def flags(self, tree: Tree) -> bytes:
        """Return a 1 for each word that matches, and a 0 for each other."""
        return bytes(map(self._answers.__getitem__, self._column(tree)))

    def among(self, tree: Tree, words: int, of_heads: bool = False) -> int:
        """Return those of a set of words that match, or whose heads do."""
        size = len(tree.words)
        if words.bit_count() == size and not of_heads:
            return int.from_bytes(self.flags(tree), "little")
        keys, flags = [*self._column(tree)], bytearray(size)
        for at in compress(range(size), words.to_bytes(size, "little")):
            place = tree.heads[at] - 1 if of_heads else at
            flags[at] = place >= 0 and self._answers[keys[place]]
        return int.from_bytes(flags, "little")

    @property
    def has_only_failed(self) -> bool:
        return bool(self._answers) and not self._has_matched

    def _test(self, key: Any) -> bool:
        values = FIELDS[self.field].values(key)
        if self._takes_own_tags:
            values += FIELDS["xpos"].values(key[1])
        matches = not self._kkma_tags.isdisjoint(values) or self.pattern.accepts(values)
        self._has_matched |= matches
        return matches

    def takes_morpheme(self, form: str, tag: str, own_tag: str) -> bool:
        """Return whether this morpheme alone would make a word match."""
        values = _of_morpheme(self.field, form, tag)
        if self._takes_own_tags or self.field == "xpos":
            values += (own_tag,)
        return tag in self._kkma_tags or self.pattern.accepts(values)

    def schemes(self) -> list[str]:
        """Return the schemes that have a relation which the pattern matches."""
        return [scheme for scheme, names in RELATIONS.items() if self.pattern.accepts(names)]

    def objection(self, tree: Tree) -> str | None:
        """Return why no word can match in a corpus that is annotated as `tree` is, or None."""
        field, text = self.field, self.pattern.text
        at = max(range(len(tree.words)), key=lambda at: len(tree.xpos[at]))
        columns = {"lemma": tree.lemmas, "upos": tree.upos, "relation": tree.relations}
        example = (tree.words if field in ("word", "southern") else columns.get(field, tree.xpos))[
            at
        ]
        if not example.strip("_+") and field not in ("word", "southern"):
            lacking = (
                field
                if field in ("lemma", "relation")
                else "UPOS tag"
                if field == "upos"
                else "tag"
            )
            return f"the parse has no {lacking}s; parse the texts again with hsk parse"
        if field == "relation":
            scheme, schemes = relation_scheme(example), self.schemes()
            advice = (
                f"; use those, or parse the texts with --scheme {schemes[0]}" if schemes else ""
            )
            reason = f"the trees have {scheme} relations, such as {example}{advice}"
            return None if scheme in schemes else reason
        if not text:
            return "the value is empty"
        if field in KINDS:
            return None
        if regex.fullmatch(r"[^ |?*\[]+ [^|?*]+(\.\*)?", text):
            return "each word needs its own bracket"
        if field != "word" and regex.fullmatch(r"[\w/]+(\+[\w/]+)+", text):
            return r"write \+ for the plus between morphemes"
        tagged = regex.fullmatch(r".+/([A-Za-z]+)", text)
        if field == "morpheme" and tagged and tagged[1] not in _SEJONG_TAGS:
            return f"a morpheme's tag is one of {', '.join(_SEJONG_TAGS)}"
        if field in ("word", "lemma") and tagged and tagged[1] in _SEJONG_TAGS:
            return f'a form with its tag is written morpheme="{text:.60}"'
        if field in ("word", "lemma", "morpheme") and regex.fullmatch(r"-\p{Hangul}+", text):
            return f'an ending has no hyphen, as in lemma="{text[1:61]}"'
        if field == "upos" and not self.pattern.accepts(_UPOS.split()):
            return f"a upos is one of {', '.join(_UPOS.split())}"
        if field in ("tag", "xpos") and not self._kkma_tags:
            own = list(KAIST_TAGS) if example.islower() else _SEJONG_TAGS
            tags = own if field == "xpos" else [*_SEJONG_TAGS, *own * self._takes_own_tags]
            beginnings = [f"{tag}+" for tag in tags]
            if not self.pattern.accepts(tags) and not self.pattern.accepts(beginnings, True):
                return f"its tags are {', '.join(own if field == 'xpos' else _SEJONG_TAGS)}"
        return None
