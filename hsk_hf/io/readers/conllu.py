"""The CoNLL-U reader of every command. It checks each tree, and joins its tokens into eojeols.

As a table, a file has a row for each sentence: its comments, its text, and its tree.
"""

import html
import itertools
import operator
import re
import unicodedata
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

from propcache import cached_property

from hsk_hf.errors import InputError
from hsk_hf.io.parses import SENTENCES, Tree
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.text.markup import plain_text

COLUMNS, COLUMNS_TO_DEPREL = 10, 8
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(COLUMNS)
NO_SPACE = "SpaceAfter=No"
BLOCK_LINES = 1000  # A longer run without a blank line is read a line at a time.

_IDS = [str(number) for number in range(1, BLOCK_LINES)]
_ORIGINAL_LEMMA = re.compile(r"\bOrigLemma=([^|\s]+)")
# What a stem's last syllable has taken in, by its final consonant: 한, 할, 함, 합 and 했.
_FUSED_ENDINGS = {"\u11ab": "ㄴ", "\u11af": "ㄹ", "\u11b7": "ㅁ", "\u11b8": "ㅂ", "\u11bb": "었"}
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
    """A sentence in NFC. Tokens joined by `SpaceAfter=No` or a multiword token make one eojeol.

    It works on whole columns, which takes a fraction of the time that an object per token does.
    """

    def __init__(self, comments: dict[str, str], lines: Sequence[int], cells: list[str]) -> None:
        """`cells` are those of all tokens in turn, and `lines` the tokens' line numbers."""
        self.comments, self.line = comments, lines[0]
        self._lines, self._cells = lines, cells
        self._heads = _checked_heads(lines, cells[HEAD::COLUMNS])
        misc = cells[MISC::COLUMNS]
        all_misc = "".join(misc)
        for at, attributes in enumerate(misc if "OrigLemma" in all_misc else ()):
            if original := _ORIGINAL_LEMMA.search(attributes):
                cells[at * COLUMNS + LEMMA] = original[1]
        # The tokens, from 0, that continue the eojeol before them.
        later = range(1, len(misc)) if NO_SPACE in all_misc else ()
        self._joined = [at for at in later if NO_SPACE in misc[at - 1]]
        self.eojeols = self._join(cells[FORM::COLUMNS], "")
        if "<" in (letters := "".join(self.eojeols)) or "&" in letters:
            self._escape_literal_markup()

    @cached_property
    def tokens(self) -> list[Token]:
        eojeol_of, tokens = self._eojeol_numbers(), []
        for number, line in enumerate(self._lines, 1):
            row = self._cells[(number - 1) * COLUMNS : number * COLUMNS]
            head = None if row[HEAD] == "_" else self._heads[number - 1]
            fields = row[LEMMA], row[UPOS], row[XPOS], head, row[DEPREL], row[MISC].strip()
            tokens.append(Token(line, number, eojeol_of[number], *fields))
        return tokens

    def tree(self) -> Tree:
        """Return the eojeols' tree. Each has the arc of the token that links it outward."""
        cells, heads = self._cells, self._heads
        lemmas, xpos = cells[LEMMA::COLUMNS], cells[XPOS::COLUMNS]
        if "".join(lemmas).count("+") != "".join(xpos).count("+"):
            lemmas = list(map(_with_endings, cells[FORM::COLUMNS], lemmas, xpos))
        upos, relations, misc = cells[UPOS::COLUMNS], cells[DEPREL::COLUMNS], cells[MISC::COLUMNS]
        if self._joined:
            eojeol_of = self._eojeol_numbers()
            heads = [eojeol_of[head] for head in heads]
            for at in reversed(self._joined):
                eojeol = eojeol_of[at]
                is_outward = heads[at] != eojeol
                is_word = relations[at] != "punct" or relations[at - 1] == "punct"
                dropped = at - 1 if is_outward and (is_word or heads[at - 1] == eojeol) else at
                del heads[dropped], relations[dropped], upos[dropped], misc[dropped]
            lemmas, xpos = self._join(lemmas, "+"), self._join(xpos, "+")
        return Tree(self.eojeols, lemmas, xpos, upos, heads, relations, misc)

    def _join(self, column: list[str], separator: str) -> list[str]:
        """Turn a column of the tokens into one of the eojeols, in place."""
        for at in reversed(self._joined):
            column[at - 1] += separator + column.pop(at)
        return column

    def _eojeol_numbers(self) -> list[int]:
        """Return the eojeol of each token ID, with 0 for the root's 0."""
        opens = [1] * len(self._lines)
        for at in self._joined:
            opens[at] = 0
        return [0, *itertools.accumulate(opens)]

    def _escape_literal_markup(self) -> None:
        """Escape each `<b>` that we wrote for a text's `&lt;b&gt;`, or it would be read as a tag.

        Such an eojeol is shorter than its `TokenRange`.
        """
        for number, tokens in itertools.groupby(self.tokens, lambda token: token.eojeol):
            form = self.eojeols[number - 1]
            ranges = _TOKEN_RANGE.findall("|".join(token.misc for token in tokens))
            length = sum(int(end) - int(start) for start, end in ranges)
            if length > len(form) and plain_text(form) != form:
                self.eojeols[number - 1] = html.escape(form, quote=False)


def _syntactic_words(lines: Sequence[int], cells: list[str]) -> tuple[list[int], list[str]]:
    """Check the IDs, drop empty nodes, and give a multiword token's letters to its first word."""
    kept_lines: list[int] = []
    kept, multiword_end, letters, last_misc = [], 0, "", ""
    for at, line in enumerate(lines):
        row, number = cells[at * COLUMNS : (at + 1) * COLUMNS], len(kept_lines) + 1
        is_inside = number <= multiword_end
        if row[ID] == str(number):
            if is_inside:
                is_joined = number < multiword_end or NO_SPACE in last_misc
                misc = row[MISC].strip().replace(NO_SPACE, "") + f"|{NO_SPACE}" * is_joined
                row[FORM], row[MISC], letters = letters, misc, ""
            kept_lines.append(line)
            kept += row
        elif not (special := _SPECIAL_ID.fullmatch(row[ID])) or special[2] != ".":
            if not special or is_inside or not number == int(special[1]) <= int(special[3]):
                raise InputError(f"line {line} has the ID {row[ID]:.20}, where {number} is due")
            multiword_end, letters, last_misc = int(special[3]), row[FORM], row[MISC]
    if len(kept_lines) < max(multiword_end, 1):
        raise _invalid(lines[-1], f"the sentence ends before its word {len(kept_lines) + 1}")
    return kept_lines, kept


def _checked_heads(lines: Sequence[int], column: list[str]) -> list[int]:
    """Return the HEADs, with 0 for `_`, if they make a tree or several."""
    try:
        heads = list(map(int, column))
    except ValueError:
        for line, head in zip(lines, column, strict=True):
            if not re.fullmatch(r"_|-?[0-9]{1,9}", head):
                raise _invalid(line, f"its HEAD is {head!r:.20}") from None
        heads = [0 if head == "_" else int(head) for head in column]
    if min(heads) < 0 or max(heads) > len(heads):
        at = next(at for at, head in enumerate(heads) if not 0 <= head <= len(heads))
        raise InputError(f"line {lines[at]} has a HEAD, {heads[at]}, outside its sentence")
    # Each pass doubles the steps towards the root, which only a cycle never reaches.
    ancestors: Sequence[int] = [0, *heads]
    for _ in range(len(ancestors).bit_length()):
        if not any(ancestors := operator.itemgetter(*ancestors)(ancestors)):
            return heads
    raise InputError(f"line {lines[max(ancestors) - 1]} lies on a cycle of HEADs")


def _with_endings(form: str, lemma: str, xpos: str) -> str:
    """Return 않+았+다 for an auxiliary 않았다, whose LEMMA UD cuts down to the stem 않."""
    first, *tags = xpos.split("+")
    if "+" in lemma or not tags or first not in ("VX", "px") or len(form) < len(lemma):
        return lemma
    endings = form[len(lemma) :]
    if lemma and not form.startswith(lemma):
        last_letter = unicodedata.normalize("NFD", form[len(lemma) - 1])[-1]
        endings = _FUSED_ENDINGS.get(last_letter, "어") + endings
    early = len(tags) - 1  # An ending before the last has one syllable.
    return "+".join([lemma, *endings[:early], endings[early:]]) if endings[early:] else lemma


class _Comments:
    """Collects comments. Those that open a document or a paragraph hold until the next one."""

    def __init__(self) -> None:
        self._lasting: dict[str, str] = {}
        self._pending: dict[str, str] = {}
        self._before_sentence = True  # Neither `sent_id` nor `text` has come yet.
        self._opens_document = False

    def add(self, line: str) -> None:
        name, is_named, value = unicodedata.normalize("NFC", line[1:]).partition("=")
        name, value = name.strip(), value.strip()
        if name in ("sent_id", "text"):
            self._before_sentence = self._opens_document = False
        elif name.startswith("newdoc"):
            self._lasting = dict(self._pending) if self._before_sentence else {}
            self._opens_document = True
        elif name.startswith("newpar"):
            self._lasting.pop("newpar id", None)
        if is_named:
            self._pending[name] = value
            if self._opens_document or name == "newpar id":
                self._lasting[name] = value

    def take(self) -> dict[str, str]:
        """Return the comments of the sentence that begins now."""
        comments, self._pending = self._lasting | self._pending, {}
        self._before_sentence, self._opens_document = True, False
        return comments


def is_conllu(lines: Iterable[str]) -> bool:
    """Return whether the first line after any comments is a sentence's first token."""
    first = next((line for line in lines if line.strip() and line[0] != "#"), "")
    return bool(_FIRST_TOKEN.fullmatch(first))


def read_sentences(lines: Iterable[str], prefix: str = "") -> Iterator[ConlluSentence]:
    """Yield each sentence. It ends at a blank line, at the file's end, or where IDs start again.

    Raises:
        InputError: A line or a tree is faulty. The message is `prefix`, and then the line.
    """
    comments, number = _Comments(), 1
    try:
        for is_blank, run in itertools.groupby(lines, {"", "\n"}.__contains__):
            if is_blank:
                number += sum(1 for _ in run)
                continue
            block, first = list(itertools.islice(run, BLOCK_LINES)), 0
            while first < len(block) and block[first][0] == "#":
                comments.add(block[first])
                first += 1
            start, number = number + first, number + len(block)
            text = unicodedata.normalize("NFC", "\t".join(block[first:]))
            cells, size = text.split("\t"), len(block) - first
            is_clean = len(cells) == COLUMNS * size and cells[ID::COLUMNS] == _IDS[:size]
            if is_clean and len(block) < BLOCK_LINES and " " not in text and all(cells):
                yield ConlluSentence(comments.take(), range(start, number), cells)
            else:
                rest = itertools.chain(block[first:], run)  # noqa: B031
                number = yield from _read_by_line(rest, start, comments)
    except InputError as error:
        if not str(error).startswith("line "):  # It comes from `lines`, and names the file itself.
            raise
        raise InputError(f"{prefix}{error}") from error


def _read_by_line(
    lines: Iterable[str], start: int, comments: _Comments
) -> Generator[ConlluSentence, None, int]:
    """Yield the sentences of lines in any layout, and return the next line's number."""
    opening: dict[str, str] = {}
    numbers: list[int] = []
    cells: list[str] = []
    for number, line in enumerate(itertools.chain(lines, [""]), start):
        line = unicodedata.normalize("NFC", line.strip())
        if line.startswith("#"):
            comments.add(line)
            continue
        columns = _columns(line, number) if line else []
        if cells and (not line or _opens_sentence(columns[ID], cells[-COLUMNS])):
            yield ConlluSentence(opening, *_syntactic_words(numbers, cells))
            numbers, cells = [], []
        if line:
            opening = opening if cells else comments.take()
            numbers.append(number)
            cells += columns
    return number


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
    cells = {"text": " ".join(sentence.eojeols), SENTENCES: [sentence.tree()]}
    return f"line {sentence.line}", sentence.comments | cells
