"""Refuse a query with a value that no word of the corpus can have.

Such a value would match nothing under `=`, and every word under `!=`. A value can occur if the
corpus's scheme or tag set has it, or else if some word of the corpus has it.
"""

from collections.abc import Iterable, Iterator

import regex

from hsk_hf.apps.corpus.query import VALUE_SECONDS, Comparison, Query
from hsk_hf.errors import InputError
from hsk_hf.io.parses import CorpusWord, ParsedRow
from hsk_hf.text.tags import KAIST_TAGS, TAGS, relation_scheme, standard_tag

HELD_ROWS = 2000  # While a value is in doubt, the matches of this many rows are held back.

_UD = """acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse
dislocated expl fixed flat goeswith iobj list mark nmod nmod:poss nsubj nummod obj obl orphan
parataxis punct reparandum root vocative xcomp"""
_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"
RELATIONS = {
    "ud": _UD.split(),
    "sejong": [
        category + function
        for category in ("NP", "VP", "VNP", "AP", "DP", "IP", "X", "L", "R")
        for function in ("", "_SBJ", "_OBJ", "_MOD", "_AJT", "_CMP", "_CNJ")
    ],
}
_SEJONG_TAGS = sorted(set(map(standard_tag, TAGS[1:])))


def checked_rows(query: Query, rows: Iterable[ParsedRow]) -> Iterator[ParsedRow]:
    """Yield the rows, and raise `InputError` if no word in them can have one of the query's values.

    The error comes before the first row, unless the corpus is long and the value is of no scheme.
    """
    rows, held = iter(rows), []
    sample: CorpusWord | None = None
    doubts = query.comparisons
    for row in rows:
        held.append(row)
        words = [word for sentence in row.sentences for word in sentence]
        if words and sample is None:
            sample = max(words, key=lambda word: len(word.tag))
            doubts = [doubt for doubt in doubts if not _is_possible(doubt, sample)]
        doubts = [doubt for doubt in doubts if not any(map(doubt.test, words))]
        if not doubts:
            break
        if row.number >= HELD_ROWS:
            for doubt in doubts:
                if sample and doubt.field == "relation" and _schemes_with(doubt):
                    raise _refusal(doubt, sample)
            yield from held
            held.clear()
    if doubts and sample:
        raise _refusal(doubts[0], sample)
    yield from held
    yield from rows


def _is_possible(comparison: Comparison, sample: CorpusWord) -> bool:
    """Return whether a word with the scheme and the tag set of `sample` could match."""
    field, value = comparison.field, comparison.pattern.pattern
    if field == "relation":
        scheme = relation_scheme(sample.relation)
        return _is_annotated(sample.relation) and scheme in _schemes_with(comparison)
    if field == "upos":
        return _is_annotated(sample.upos) and _matches_any(comparison, _UPOS.split())
    # Only a saved parse can have a word that is empty or holds a space.
    if not value or regex.fullmatch(r"\w* [\w ]*", value):
        return False
    if field in ("word", "southern"):
        return True
    if field == "lemma":
        return _is_annotated(sample.lemma) and not regex.fullmatch(r"\w+(\+\w+)+", value)
    if not _is_annotated(sample.tag):
        return False
    if field == "morpheme":
        tagged = regex.fullmatch(r".+/(\w+)", value)
        return not tagged or tagged[1] in _SEJONG_TAGS
    if sample.tag.islower():
        tags = list(KAIST_TAGS)
    else:
        tags = [*_SEJONG_TAGS, *{value}.intersection(TAGS)]  # Kkma's names are translated.
    beginnings = [f"{tag}+" for tag in tags]
    return _matches_any(comparison, tags) or _matches_any(comparison, beginnings, partial=True)


def _is_annotated(value: str) -> bool:
    return bool(value.strip("_+"))


def _schemes_with(comparison: Comparison) -> list[str]:
    return [scheme for scheme, names in RELATIONS.items() if _matches_any(comparison, names)]


def _matches_any(comparison: Comparison, values: list[str], partial: bool = False) -> bool:
    match = comparison.pattern.fullmatch
    try:
        return any(match(value, partial=partial, timeout=VALUE_SECONDS) for value in values)
    except (TimeoutError, MemoryError):
        return False  # The test on the corpus's own words refuses a slow pattern.


def _refusal(comparison: Comparison, sample: CorpusWord) -> InputError:
    field, value = comparison.field, comparison.pattern.pattern
    example = {"word": sample.text, "southern": sample.text, "morpheme": sample.tag}.get(field)
    example = getattr(sample, field) if example is None else example
    if not _is_annotated(example):
        reason = f"the parse has no {field}s; parse the texts again with hsk parse"
    elif field == "relation":
        reason = f"the trees have {relation_scheme(example)} relations, such as {example}"
        if schemes := _schemes_with(comparison):
            reason += f"; use those, or parse the texts with --scheme {schemes[0]}"
    elif " " in value:
        reason = "each word needs its own bracket"
    elif regex.search(r"\w\+\w", value):
        reason = r"write \+ for the plus between morphemes"
    elif field == "morpheme":
        reason = f"a morpheme's tag is one of {', '.join(_SEJONG_TAGS)}"
    else:
        reason = f"its {field}s look like {example}"
    return InputError(f'no word of the corpus can have {field}="{value:.60}": {reason:.300}')
