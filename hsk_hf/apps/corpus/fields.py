"""What a query can ask of a word, and why no word of a corpus may have a value that it asks for."""

import functools
import math
import time
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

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

Values = tuple[str, ...]
Analysis = tuple[str, str]  # A LEMMA and an XPOS.


def _wordings(word: str) -> Values:
    whole = unicodedata.normalize("NFC", word)
    return _EDGE_MARKS.sub("", whole) or whole, whole


def _lemmas(analysis: Analysis) -> Values:
    lemma, morphemes = analysis[0], sejong_morphemes(*analysis)
    units = (unit.cited for unit in units_of(*analysis) if unit)
    forms = lemma.translate(JAMO_LETTERS)
    return dictionary_form(morphemes) or lemma, forms, *units, *forms.split("+")


@functools.lru_cache(maxsize=CACHED_WORDS)
def _tags(analysis: Analysis) -> Values:
    tags = [tag for _, tag in sejong_morphemes(*analysis)]
    tags = tags or [sejong_tag("", tag) for tag in analysis[1].split("+") if tag]
    return "+".join(tags), *tags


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


_latest: list[Any] = [None, None]  # A tree and its structures, which several fields may need.


def structures_by_anchor(tree: Tree) -> list[list[Structure]]:
    """Return the structures that each word is the anchor of."""
    latest, anchored = _latest
    if latest is not tree:
        anchored = [[] for _ in tree.words]
        for structure in structures_in(tree):
            anchored[structure.anchor].append(structure)
        _latest[:] = tree, anchored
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
    "tag": Field(_analyses, _tags),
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


def values_of(name: str, tree: Tree, words: Iterable[int]) -> list[str]:
    """Return the words' values of a field. The root has none for a `head_` field."""
    keys = list(FIELDS[field := field_of(name)].column(tree))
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
        source = self._folded(text.translate(JAMO_LETTERS))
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
                match = self._compiled.fullmatch(value, partial=partial, timeout=SECONDS_PER_VALUE)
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
        self.field, self.pattern = field, pattern
        self._column, self._answers = FIELDS[field].column, _Answers(self._test)
        names = pattern.text.split("|") if field == "tag" and _NAMES.fullmatch(pattern.text) else []
        self._kkma_tags = {
            standard_tag(name) for name in names if name in TAGS
        }  # As JSON has them.
        # A tag of the file's own is meant only where the pattern spells it out, or is lower case.
        is_lower = regex.search(r"(?<!\\)[a-z]", pattern.text)
        self._takes_own_tags = field == "tag" and bool(names or is_lower)

    def __str__(self) -> str:
        return f'{self.field}="{self.pattern.text:.60}"'

    def flags(self, tree: Tree) -> bytes:
        """Return a 1 for each word that matches, and a 0 for each other."""
        return bytes(map(self._answers.__getitem__, self._column(tree)))

    def _test(self, key: Any) -> bool:
        values = FIELDS[self.field].values(key)
        if self._takes_own_tags:
            values += FIELDS["xpos"].values(key[1])
        return not self._kkma_tags.isdisjoint(values) or self.pattern.accepts(values)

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
            lacking = field if field in columns else "tag"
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
