"""A user's dictionary of names and terms: one on each line, and after a tab its tag and score."""

import math
import os
import re

from hsk_hf.errors import InputError
from hsk_hf.io.files import read_lines
from hsk_hf.text.analyzers.kiwi import Term
from hsk_hf.text.words import MAX_WORD_LENGTH, split_words

TAGS = ("NNP", "NNG", "NNB", "NP", "NR", "VV", "VA", "XR", "MAG", "MAJ", "MM", "IC", "SL", "SH")
MAX_TERMS, MAX_SCORE = 200_000, 100
# A spreadsheet saves commas, and an editor may turn a tab into spaces.
_LOOSE = re.compile(rf"(.*?[^, ])[, ]+({'|'.join(TAGS)})(?:[, ]+([-+.\d]+))?")


def read_dictionary(source: str | os.PathLike, encoding: str | None = None) -> tuple[Term, ...]:
    terms = []
    for number, line in enumerate(read_lines(source, encoding), start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                terms.append(_term(line))
            except InputError as error:
                raise InputError(f"{source}, line {number}: {error}") from error
        if len(terms) > MAX_TERMS:
            raise InputError(f"{source} has more than {MAX_TERMS:,} terms")
    if not terms:
        raise InputError(f"{source} holds no term")
    return tuple(terms)


def _term(line: str) -> Term:
    line = re.sub(r"\t *#.*", "", line).rstrip(" ,\t\n")
    loose = None if "\t" in line else _LOOSE.fullmatch(line)
    written, *fields = filter(None, loose.groups()) if loose else line.split("\t")
    form = " ".join(word.text for word in split_words(written))
    if not 0 < len(form) <= MAX_WORD_LENGTH:
        raise InputError(f"a term comes first, and has 1 to {MAX_WORD_LENGTH} characters")
    if len(fields) > 2:
        raise InputError(f"it has {len(fields) + 1} columns; they are the term, a tag and a score")
    term = Term(form)
    if fields and (tag := fields[0].strip().upper() or term.tag):
        if tag not in TAGS:
            raise InputError(f"the tag {fields[0]!r:.20} is not one of {', '.join(TAGS)}")
        is_cited = tag in ("VV", "VA") and len(form) > 1
        term = Term(form.removesuffix("다") if is_cited else form, tag)
    return term._replace(score=_score(fields[1])) if len(fields) > 1 else term


def _score(cell: str) -> float:
    try:
        score = float(cell)
    except ValueError:
        score = math.nan
    if not abs(score) <= MAX_SCORE:
        raise InputError(f"the score {cell!r:.20} is no number from -{MAX_SCORE} to {MAX_SCORE}")
    return score
