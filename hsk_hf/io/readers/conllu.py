"""CoNLL-U, as a row for each sentence: its text, its comments, and its tree under `sentences`."""

import itertools
import re
from collections.abc import Iterator, Sequence

from hsk_hf.errors import InputError
from hsk_hf.io.parses import SENTENCES, Entry, Sentence
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.options import ReadOptions

_FIRST_TOKEN = re.compile(r"1(-\d+)?(\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}")


def is_conllu(head: list[str]) -> bool:
    return bool(_FIRST_TOKEN.fullmatch(next((x for x in head if x[0] != "#"), "")))


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    return from_lines(source, source.lines(options.encoding), 1)


def from_lines(source: Source, lines: Iterator[str], first_line: int) -> Table:
    table = Table(source.name, [], _rows(source, lines, first_line), has_trees=True)
    table.columns = list(dict.fromkeys(itertools.chain.from_iterable(table.head())))
    if not table.columns:
        raise InputError(f"{source.name} is empty")
    return table


def _rows(source: Source, lines: Iterator[str], first_line: int) -> Iterator[Row]:
    cells: dict[str, object] = {}
    tokens: list[list[str]] = []
    for number, line in enumerate(itertools.chain(lines, ["\n"]), first_line):
        if line[0] == "#":
            name, is_named, value = line[1:].partition("=")
            if is_named:
                cells[name.strip()] = value.strip()
        elif not line.isspace():
            tokens.append(columns := line.split("\t"))
            if len(columns) != 10:
                said = f"it has {len(columns)} columns, where CoNLL-U has 10"
                raise InputError(f"{source.name}, line {number}: {said}")
        elif tokens:
            where = f"line {number - len(tokens)}"
            try:
                sentence = _sentence(tokens)
            except (KeyError, ValueError) as error:
                said = "the sentence has a faulty ID, or a HEAD outside it"
                raise InputError(f"{source.name}, {where}: {said}") from error
            text = "".join(word.text + " " for word in sentence.words)[:-1]
            yield where, cells | {"text": text, SENTENCES: [sentence]}
            cells, tokens = {}, []


def _sentence(tokens: list[list[str]]) -> Sentence:
    """Tokens joined by `SpaceAfter=No`, and the parts of a multiword token, make one eojeol."""
    groups: list[list[list[str]]] = []
    forms: list[str] = []
    number_of, is_joined, spelled = {"0": 0, "_": 0}, False, 0
    for token in tokens:
        index = token[0]
        if "." in index:
            continue
        if "-" in index or int(index) > spelled:
            if not is_joined:
                groups.append([])
                forms.append("")
            forms[-1] += token[1]
            is_joined = "SpaceAfter=No" in token[9]
        if "-" in index:
            spelled = int(index.partition("-")[2])
        else:
            groups[-1].append(token)
            number_of[index] = len(groups)
    words, start = [], 0
    for number, (form, own) in enumerate(zip(forms, groups, strict=True), start=1):
        _, _, lemma, upos, tag, _, head, relation, _, _ = own[0]
        if len(own) > 1:
            leaving = [one for one in own if number_of[one[6]] != number] or own
            core = ([one for one in leaving if one[7] != "punct"] or leaving)[-1]
            upos, head, relation = core[3], core[6], core[7]
            lemma, tag = ("+".join([one[column] for one in own]) for column in (2, 4))
        words.append(
            Entry(form, start, start + len(form), number_of[head], relation, lemma, tag, upos)
        )
        start += len(form) + 1
    return Sentence(words)
