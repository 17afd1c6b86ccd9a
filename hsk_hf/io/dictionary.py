"""A user's dictionary of names and terms. Each line has a term, and optionally a tag and score."""

import csv
import math
import os
import re
import unicodedata

from hsk_hf.errors import InputError
from hsk_hf.io.files import read_lines
from hsk_hf.text.analyzers import Term
from hsk_hf.text.words import MAX_WORD_LENGTH, split_words

# The tags that a term may have, each with its Korean names.
TAGS = {
    **{"NNP": "고유명사", "NNG": "명사 일반명사 보통명사", "NNB": "의존명사", "NP": "대명사"},
    **{"NR": "수사", "VV": "동사", "VA": "형용사", "XR": "어근", "MAG": "부사 일반부사"},
    **{"MAJ": "접속부사", "MM": "관형사", "IC": "감탄사", "SL": "외국어", "SH": "한자"},
}
MAX_TERMS, MAX_SCORE, MAX_LINE_LENGTH = 200_000, 100, 1000

_TAG_OF = {name: tag for tag, names in TAGS.items() for name in (tag, *names.split())}
_TAG_HEADINGS = ("품사", "태그", "TAG", "POS")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
# A tag after a space, a slash or the like. Names that are also common words, as in "35 mm" or
# "경찰 수사", stay part of the term.
_TRAILING_TAG = re.compile(
    rf"((?:[^,;]|{_THOUSANDS.pattern})*?[^ ,;/|])[ ,;/|]+"
    rf"({'|'.join(TAGS)}|(?i:nn[pgb]|vv|mag)|(?:고유|일반|보통)?명사|동사|형용사)"
    r"(?:[ ,;|]+([-+.\d]+))?"
)


def read_dictionary(source: str | os.PathLike, encoding: str | None = None) -> tuple[Term, ...]:
    """Return the terms of a text file or a CSV file. An error names its line."""
    terms: list[Term] = []
    for number, line in enumerate(read_lines(source, encoding), start=1):
        if not line.strip(" ,;\t\n") or line.lstrip().startswith("#"):
            continue
        try:
            form, *fields = _cells(line)
            is_heading = not terms and fields and fields[0].upper() in _TAG_HEADINGS
            if not is_heading:
                terms.append(_term(form, fields))
        except InputError as error:
            raise InputError(f"{source}, line {number}: {error}") from error
        if len(terms) > MAX_TERMS:
            raise InputError(f"{source} has more than {MAX_TERMS:,} terms")
    if not terms:
        raise InputError(f"{source} holds no term")
    return tuple(terms)


def _cells(line: str) -> list[str]:
    """Split a line at its tabs, or else as CSV, or else before a tag at its end."""
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(f"it has more than {MAX_LINE_LENGTH:,} characters")
    line = unicodedata.normalize("NFC", re.sub(r"\t *#.*", "", line)).rstrip(" ,;\t\n")
    if "\t" in line:
        return [cell.strip() for cell in line.split("\t")]
    line = line.replace("\uff0c", ",").replace("\uff1b", ";")
    if not line.startswith('"') and (match := _TRAILING_TAG.fullmatch(line)):
        return list(filter(None, match.groups()))
    separator = ";" if ";" in line and "&" not in line else ","
    if separator not in _THOUSANDS.sub("", line):
        return [line]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _term(written: str, fields: list[str]) -> Term:
    term = Term(" ".join(word.text for word in split_words(written)))
    if not 0 < len(term.form) <= MAX_WORD_LENGTH:
        raise InputError(f"a term comes first, and has 1 to {MAX_WORD_LENGTH} characters")
    if len(fields) > 2:
        raise InputError(f"it has {len(fields) + 1} columns; they are the term, a tag and a score")
    if fields and fields[0]:
        if (tag := _TAG_OF.get(fields[0].replace(" ", "").upper())) is None:
            raise InputError(
                f"the tag {fields[0]!r:.20} is not one of {', '.join(TAGS)}; "
                "if it is part of the term, end the line with a tab and a tag"
            )
        is_dictionary_form = tag in ("VV", "VA") and len(term.form) > 1
        term = Term(term.form.removesuffix("다") if is_dictionary_form else term.form, tag)
    return term._replace(score=_score(fields[1])) if len(fields) > 1 else term


def _score(cell: str) -> float:
    try:
        score = float(cell)
    except ValueError:
        score = math.nan
    if not abs(score) <= MAX_SCORE:
        raise InputError(f"the score {cell!r:.20} is no number from -{MAX_SCORE} to {MAX_SCORE}")
    return score
