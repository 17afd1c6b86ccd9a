"""The CoNLL-U reader of every command. It checks each tree, and joins its tokens into eojeols.

As a table, a file has a row for each sentence: its comments, its text, and its tree.
"""

import html
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hsk_hf.errors import InputError
from hsk_hf.io.parses import SENTENCES, CorpusWord, Sentence
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.text.markup import plain_text

COLUMNS, COLUMNS_TO_DEPREL = 10, 8

_FIRST_TOKEN = re.compile(
    r"1(-\d+)?((\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}|(\s+\S+){5}\s+(\d+|_)\s+\S+\s+_\s+\S+)\s*"
)
_SPECIAL_ID = re.compile(r"([0-9]{1,9})([-.])([0-9]{1,9})")  # A multiword token, or an empty node.
_TOKEN_RANGE = re.compile(r"TokenRange=([0-9]{1,9}):([0-9]{1,9})")


@dataclass(slots=True)
class Token:
    """A syntactic word. `eojeol` counts from 1, as `id` does. A HEAD of `_` is None."""

    line: int
    id: int
    eojeol: int
    lemma: str
    upos: str
    xpos: str
    head: int | None
    relation: str
    misc: str

    def misc_value(self, name: str) -> str | None:
        """Return the value of an attribute in the MISC column."""
        attributes = (attribute.partition("=") for attribute in self.misc.split("|"))
        return next((value for key, _, value in attributes if key == name), None)


class ConlluSentence:
    """A sentence in NFC. Tokens joined by `SpaceAfter=No` or a multiword token make one eojeol."""

    def __init__(self, comments: dict[str, str], rows: list[tuple[int, list[str]]]) -> None:
        self.comments, self.line = comments, rows[0][0]
        self.tokens: list[Token] = []
        self.eojeols: list[str] = []
        self._read_tokens(rows)
        self._check_heads()
        self._escape_literal_markup()

    def _read_tokens(self, rows: list[tuple[int, list[str]]]) -> None:
        tokens, eojeols = self.tokens, self.eojeols
        is_joined, multiword_end = False, 0
        for line, (index, form, lemma, upos, xpos, _, head, relation, _, misc) in rows:
            number = len(tokens) + 1
            is_spelled = number <= multiword_end  # A multiword token has given its letters.
            is_word = index == str(number)
            if not is_word:
                special = _SPECIAL_ID.fullmatch(index)
                if special and special[2] == ".":
                    continue
                if not special or is_spelled or not number == int(special[1]) <= int(special[3]):
                    raise InputError(f"line {line} has the ID {index:.20}, where {number} is due")
                multiword_end = int(special[3])
            if not is_spelled:
                if is_joined:
                    eojeols[-1] += form
                else:
                    eojeols.append(form)
                is_joined = "SpaceAfter=No" in misc
            if is_word:
                try:
                    parent = None if head == "_" else int(head)
                except ValueError:
                    raise _invalid(line, f"its HEAD is {head!r:.20}") from None
                tokens.append(
                    Token(line, number, len(eojeols), lemma, upos, xpos, parent, relation, misc)
                )
        if len(tokens) < max(multiword_end, 1):
            raise _invalid(rows[-1][0], f"the sentence ends before its word {len(tokens) + 1}")

    def _check_heads(self) -> None:
        heads = [0, *[token.head or 0 for token in self.tokens]]
        if min(heads) < 0 or max(heads) >= len(heads):
            token = next(token for token in self.tokens if not 0 <= heads[token.id] < len(heads))
            raise InputError(f"line {token.line} has a HEAD, {token.head}, outside its sentence")
        # Each pass doubles the steps towards the root, which only a cycle never reaches.
        for _ in range(len(heads).bit_length()):
            heads = [heads[head] for head in heads]
            if not any(heads):
                return
        raise InputError(f"line {self.tokens[max(heads) - 1].line} lies on a cycle of HEADs")

    def _escape_literal_markup(self) -> None:
        """Escape each `<b>` that we wrote for a text's `&lt;b&gt;`, or it would be read as a tag.

        Such an eojeol is shorter than its `TokenRange`.
        """
        letters = "".join(self.eojeols)
        if "<" not in letters and "&" not in letters:
            return
        for number, tokens in itertools.groupby(self.tokens, lambda token: token.eojeol):
            form = self.eojeols[number - 1]
            ranges = _TOKEN_RANGE.findall("|".join(token.misc for token in tokens))
            length = sum(int(end) - int(start) for start, end in ranges)
            if length > len(form) and plain_text(form) != form:
                self.eojeols[number - 1] = html.escape(form, quote=False)


def is_conllu(lines: Iterable[str]) -> bool:
    """Return whether the first line after any comments is a sentence's first token."""
    first = next((line for line in lines if line.strip() and line[0] != "#"), "")
    return bool(_FIRST_TOKEN.fullmatch(first))


def read_sentences(lines: Iterable[str], prefix: str = "") -> Iterator[ConlluSentence]:
    """Yield each sentence. It ends at a blank line, at the file's end, or where IDs start again.

    Raises:
        InputError: A line or a tree is faulty. The message is `prefix`, and then the line.
    """
    comments: dict[str, str] = {}
    next_comments: dict[str, str] = {}
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate(itertools.chain(lines, [""]), 1):
        line = unicodedata.normalize("NFC", line.strip())
        if line.startswith("#"):
            name, is_named, value = line[1:].partition("=")
            if is_named:
                next_comments[name.strip()] = value.strip()
            continue
        try:
            columns = _columns(line, number) if line else []
            if rows and (not line or _opens_sentence(columns[0], rows[-1][1][0])):
                yield ConlluSentence(comments, rows)
                rows = []
        except InputError as error:
            raise InputError(f"{prefix}{error}") from error
        if line:
            if not rows:
                comments, next_comments = next_comments, {}
            rows.append((number, columns))


def _opens_sentence(index: str, previous: str) -> bool:
    return (index == "1" or index[:2] == "1-") and previous[:2] not in ("1-", "0.")


def _columns(line: str, number: int) -> list[str]:
    """Return a token's ten columns. An editor may have turned tabs into spaces."""
    columns = line.split("\t")
    if " " in line or len(columns) != COLUMNS:
        columns = [column.strip() for column in columns]
        if len(columns) != COLUMNS:
            spaced = line.split()
            columns = spaced if len(spaced) == COLUMNS else re.split(r"\t| {2,}", line)
        if not COLUMNS_TO_DEPREL <= len(columns) <= COLUMNS:
            raise _invalid(number, f"it needs {COLUMNS} columns with tabs between them")
        if any(" " in column for column in columns[3:COLUMNS_TO_DEPREL]):
            raise _invalid(number, "it has a space in a tag or a relation, or in place of a tab")
        columns += ["_"] * (COLUMNS - len(columns))
    if not columns[1].strip():
        raise _invalid(number, "its FORM is empty")
    return columns


def _invalid(line: int, reason: str) -> InputError:
    return InputError(f"line {line} is not valid CoNLL-U: {reason}")


def read(source: Source, lines: Iterator[str] | None = None) -> Table:
    """Open a file, or its `lines` if it is already open."""
    sentences = read_sentences(lines or source.lines(), prefix=f"{source.name}: ")
    return Table(source.name, [], map(_row, sentences), has_trees=True).with_keys_as_columns()


def _row(sentence: ConlluSentence) -> Row:
    """Return the sentence as a row. An eojeol has the arc of the token that links it outward."""
    eojeol_of = [0, *[token.eojeol for token in sentence.tokens]]
    groups: list[list[Token]] = [[] for _ in sentence.eojeols]
    for token in sentence.tokens:
        groups[token.eojeol - 1].append(token)
    words, start = [], 0
    for form, tokens in zip(sentence.eojeols, groups, strict=True):
        core = tokens[0]
        lemma, tag = core.lemma, core.xpos
        if len(tokens) > 1:
            outward = [token for token in tokens if eojeol_of[token.head or 0] != token.eojeol]
            core = ([token for token in outward if token.relation != "punct"] or outward)[-1]
            lemma = "+".join([token.lemma for token in tokens])
            tag = "+".join([token.xpos for token in tokens])
        end, head = start + len(form), eojeol_of[core.head or 0]
        words.append(CorpusWord(form, start, end, head, core.relation, lemma, tag, core.upos))
        start = end + 1
    cells = {"text": " ".join(sentence.eojeols), SENTENCES: [Sentence(words)]}
    return f"line {sentence.line}", sentence.comments | cells
