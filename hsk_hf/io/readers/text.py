"""Text files: CSV, TSV, a text per line, KakaoTalk's chats, the Sejong corpus and fastText."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.io.dates import parse_date
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.headings import match_column
from hsk_hf.io.readers import conllu, grid, json_rows
from hsk_hf.io.table import HEAD_ROWS, Source, Table, unescape_formula
from hsk_hf.options import ReadOptions

_JSON_START = re.compile(r'(\[\s*)?\{\s*"|\[\{?[ \t]*(\n|\Z)')
_HTML_START = re.compile(r"<(!doctype html|\?xml|html|head|meta|style|body|table)\b", re.IGNORECASE)
DELIMITERS = "\t|;,"  # Texts hold the later ones more often.
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx")

Lines = Iterator[tuple[int, str]]  # With their numbers.
Records = Iterator[tuple[str, list[str | None]]]  # Where each row is, and its cells.

_MAC_CHAT_COLUMNS = ["Date", "User", "Message"]  # A Mac exports a CSV file.

_DAY = r"(?:\d{4}[년.] ?\d\d?[월.] ?\d\d?[일.]?|(?:[A-Z][a-z]+, )?[A-Z][a-z]+ \d\d?, \d{4})"
_CLOCK = r"(?:(?:오[전후]|[AP]M) )?\d\d?:\d\d(?::\d\d)?(?:\s[AP]M)?"
_STAMP = rf"{_DAY}(?:,| at)? {_CLOCK}"
_ON_PC = re.compile(rf"\[(?P<sender>.+?)\] \[(?P<clock>{_CLOCK})\](?: |$)")
_ON_PHONE = re.compile(rf"(?P<stamp>{_STAMP}), (?P<sender>.+?) :(?: |$)")
_PC_DAY = re.compile(rf"-{{5,}} ?({_DAY})(?: .요일)? ?-{{5,}}\s*$")
# A phone's notice has a time and no sender. Its line for a new day has a time or a weekday.
_PHONE_NOTICE = re.compile(rf"{_STAMP}(?:[,:] |\s*$)|(?:{_DAY} .요일|[A-Z][a-z]+day, {_DAY})\s*$")
_SAVED = re.compile(r"(?:저장한 날짜|Date Saved) ?: ")
# On a computer only its words show a notice.
_CHAT_NOTICE = re.compile(
    r"(?:.+님(?:이 (?:들어왔|나갔|부?방장이 되었)|을 (?:초대했|초대하였|내보냈)|으로 변경되었)"
    r"|채팅방 관리자가 메시지를 가렸|메시지가 삭제되었)습니다\.(?:\s*$|\s*(?:운영정책|타인, 기관))"
    r"|운영정책을 위반한 메시지로|.+ (?:joined|left) this chatroom\.\s*$"
)

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")

_SEJONG_START = re.compile(r"\s*<(?:!DOCTYPE\s+)?(?:tei\.2|teiHeader)\b", re.IGNORECASE)
_SEJONG_WORD = re.compile(r"[0-9A-Z_]{4,12}-\d{5,10}\t([^\t]+)\t(.*)")
_SEJONG_TAG = re.compile(r"<(/?)([a-z][\w.]*+)(?:\s[^<>]*+)?>|<!DOCTYPE[^<>]*+>", re.IGNORECASE)
_SEJONG_BLOCKS = {"p", "s", "l", "u", "head", "body", "text", "date", "source"}


class Layout(NamedTuple):
    """How a delimited file begins."""

    delimiter: str
    top: list[list[str]]  # The rows down to the header.
    line: int  # Where the header begins, from 0.
    is_named: bool  # Whether the header names a text column.
    is_quoted: bool  # Whether it begins with a quote.


def read(source: Source) -> Table:
    """Open a text file as the format that its first lines show."""
    options, rest = source.options, source.lines()
    first = next((pair for pair in enumerate(rest) if pair[1].strip()), None)
    if first is None:
        raise InputError(f"{source.name} is empty")
    blanks, head = first[0], [first[1], *itertools.islice(rest, HEAD_ROWS - 1)]
    lines: Iterator[str] = itertools.chain(itertools.repeat("\n", blanks), head, rest)
    start, suffix = "".join(head[:2]).lstrip(), source.path.suffix.lower()
    if _JSON_START.match(start):
        return json_rows.read(source, lines)
    if conllu.is_conllu(head):
        return conllu.read(source, lines)
    if known := _known_format(head, enumerate(lines, 1)):
        return grid.named_rows(source.name, *known).using("encoding")
    if _HTML_START.match(start) or (start[0] == "<" and suffix in (".xls", ".html", ".htm")):
        from hsk_hf.io.readers import workbook

        page = list(lines)
        if "urn:schemas-microsoft-com:office:spreadsheet" in "".join(head) and "<?xml" in start:
            raise InputError(f"{source.name} is an XML spreadsheet; save it as .xlsx or .csv")
        if table := workbook.read_html(source, "".join(page)):
            return table
        if suffix not in ("", ".txt"):  # These may be texts with markup.
            raise InputError(f"{source.name} is a page of markup without a table")
        lines = iter(page)
    if layout := _layout(head, suffix, options):
        table = _delimited(source, lines, layout._replace(line=blanks + layout.line))
    else:
        cells = ((f"line {n}", [line.removesuffix("\n")]) for n, line in enumerate(lines, 1))
        name = next((name for name in options.wanted("text") if not name.isdecimal()), "text")
        table = grid.named_rows(source.name, [name], cells)
    return table.using("encoding", "no_header")


def _delimited(source: Source, lines: Iterator[str], layout: Layout) -> Table:
    width, options = len(layout.top[-1]), source.options
    mark = layout.delimiter if width > 1 else "\t"  # With one column, commas belong to the text.
    quoting = source.path.suffix.lower() == ".csv" or mark in ",;"
    quoting |= layout.is_quoted and not options.no_header
    after_title = itertools.islice(lines, layout.line, None)
    rows = records(after_title, mark, width, quoting, layout.line + 1)
    top = list(itertools.islice(rows, HEAD_ROWS))
    at, head = len(layout.top) - 1, [*layout.top, *(cells for _, cells in top[1:])]
    header, start = grid.read_header(source.name, head, at, layout.is_named, options)
    body: Iterator[tuple[int, list[str]]] = itertools.chain(top[start - at :], rows)
    if header == _MAC_CHAT_COLUMNS:
        body = ((n, row) for n, row in body if not _CHAT_NOTICE.match(row[-1]))
    if guess_columns(header, []):  # We escaped its formulas.
        header = list(map(unescape_formula, header))
        body = ((n, list(map(unescape_formula, row))) for n, row in body)
    return grid.named_rows(source.name, header, ((f"line {n}", row) for n, row in body))


def _layout(head: list[str], suffix: str, options: ReadOptions) -> Layout | None:
    """Return the likeliest delimiter with its header, or None for a text per line."""
    wanted = {*options.wanted("text"), *options.wanted("label")}
    wants_columns = any(name.isdecimal() and name != "1" for name in wanted)
    layouts = []
    for rank, mark in enumerate(DELIMITERS):
        numbers, rows = zip(*records(head, mark, 0, quoting=True, first_line=0), strict=True)
        if not any(cell.strip() for row in rows for cell in row):
            continue
        at, is_named = grid.find_header(rows, options)
        line, width = numbers[at], len(rows[at])
        widths = [text.count(mark) + 1 for text in head if text.strip()]
        is_even = width > 1 and (set(widths) == {width} or _is_even(head[line:], mark, width))
        is_tabbed = mark == "\t" and is_even and len(widths) > 1
        if suffix in _TABLE_SUFFIXES or is_tabbed or (width > 1 and (wants_columns or is_named)):
            has_label = match_column(rows[at], "label", None) is not None
            tie = rank if is_even and not is_named else -width
            layout = Layout(mark, list(rows[: at + 1]), line, is_named, head[line][0] == '"')
            layouts.append(((not is_named, not has_label, not is_even, tie), layout))
    return min(layouts)[1] if layouts else None


def _is_even(lines: list[str], mark: str, width: int) -> bool:
    """Return whether each record has `width` cells, but for the last, which may be cut off."""
    rows = [row for _, row in records(lines, mark, width, quoting=mark != "\t") if any(row)]
    return all(len(row) == width for row in rows[: -1 if len(lines) == HEAD_ROWS else None])


def records(
    lines: Iterable[str], delimiter: str, width: int, quoting: bool, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's line number and cells. Records should have `width` cells.

    With `quoting`, quotes that are well formed are quotes. Without, as in most TSV files, they
    are quotes only where a writer would have needed them: around a delimiter, a line break or
    a doubled quote. Everywhere else a quote is an ordinary character. The csv module would let
    an unclosed quote take all that follows, and strip the quotes of a headline.
    """
    inner = '(?:[^"]++|"")*+'
    cell = f'(?:"{inner}"|(?!")[^{delimiter}\n]*+)'
    well_formed = re.compile(f"(?:{cell}[{delimiter}])*+{cell}")
    left_open = re.compile(f'(?:{cell}[{delimiter}])*+"{inner}')
    cells = re.compile(f"(?:^|[{delimiter}])({cell})")

    def is_whole(line: str) -> bool:
        return line.count(delimiter) + 1 >= width

    def flush(number: int, held: list[str]) -> Iterator[tuple[int, list[str]]]:
        record = "\n".join(held)
        needed = len(held) > 1 or '""' in record or record.count(delimiter) >= width
        if '"' in record and (quoting or needed) and well_formed.fullmatch(record):
            yield number, [_unquote(quoted) for quoted in cells.findall(record)]
        elif len(held) == 1:
            yield number, record.split(delimiter)
        else:
            for offset, line in enumerate(held):
                yield from flush(number + offset, [line])

    held: list[str] = []
    start, is_open = first_line, False
    for number, line in enumerate(lines, start=first_line):
        line = line.removesuffix("\n")
        if is_open and (quoting or not (is_whole(held[0]) and is_whole(line))):
            held.append(line)
        else:
            yield from flush(start, held)
            start, held, is_open = number, [line], False
        if '"' in line:
            is_open = bool(left_open.fullmatch('"' * is_open + line))
    yield from flush(start, held)


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


def _known_format(head: list[str], lines: Lines) -> tuple[list[str], Records] | None:
    """Return the columns and the rows of a fastText file, a chat or a Sejong file, or else None."""
    if _FASTTEXT_LABEL.search(head[0]):
        return ["text", "label"], _fasttext(lines)
    if _is_chat(head):
        return ["date", "sender", "text"], _messages(lines)
    words = (line for line in head if line.strip() and not _SEJONG_TAG.match(line))
    if any(map(_SEJONG_START.match, head[:2])) or _SEJONG_WORD.match(next(words, "")):
        return ["text"], _sejong_sentences(lines)
    return None


def _fasttext(lines: Lines) -> Records:
    for number, line in lines:
        labels = "|".join(_FASTTEXT_LABEL.findall(line))
        yield f"line {number}", [_FASTTEXT_LABEL.sub("", line).strip(), labels]


def _sejong_sentences(lines: Lines) -> Records:
    """Yield the sentences of a tagged or a parsed file, or the paragraphs of a raw one."""
    words: list[str] = []
    start, in_header, in_tree, has_blocks = 0, False, False, False
    for number, line in itertools.chain(lines, [(0, "</p>")]):
        tags = {(closing, name.lower()) for closing, name in _SEJONG_TAG.findall(line)}
        if in_header or ("", "teiheader") in tags:
            in_header = ("/", "teiheader") not in tags
            continue
        word = _SEJONG_WORD.match(line)
        content = word[1] if word else html.unescape(_SEJONG_TAG.sub("", line)).strip()
        is_end = any(closing and name in _SEJONG_BLOCKS for closing, name in tags)
        has_blocks |= any(name in ("p", "s") for _, name in tags)
        if line.startswith(";"):  # A treebank has the sentence here, and then its brackets.
            content, is_end, in_tree = content[1:].strip(), True, True
        elif in_tree and content.startswith("("):
            continue
        elif word and _SEJONG_TAG.fullmatch(content):  # Some files number their tags too.
            content = ""
        elif not has_blocks:
            is_end |= not word or word[2].rstrip().endswith("/SF")
        if content:
            start = start if words else number
            words.append(content)
        if is_end and words:
            yield f"line {start}", [" ".join(words)]
            words = []


def _is_chat(head: list[str]) -> bool:
    """An export begins with its title, or has been cut to begin with a day or a message."""
    begins = any(start.match(head[0]) for start in (_ON_PC, _ON_PHONE, _PC_DAY, _PHONE_NOTICE))
    has_messages = any(_ON_PC.match(line) or _ON_PHONE.match(line) for line in head)
    return any(map(_SAVED.match, head[:3])) or (begins and has_messages)


def _messages(lines: Lines) -> Records:
    """Yield each message, with the lines after it up to the next message, day or notice."""
    cells: list[str | None] = []
    day, where, text = "", "", [""]
    for number, line in lines:
        message, new_day = _ON_PHONE.match(line) or _ON_PC.match(line), _PC_DAY.match(line)
        if not (
            message or new_day or _PHONE_NOTICE.match(line) or (day and _CHAT_NOTICE.match(line))
        ):
            text.append(line)
            continue
        if cells:
            yield where, [*cells, "".join(text).strip()]
        day, cells = new_day[1] if new_day else day, []
        if message:
            sent = parse_date(
                message["stamp"] if message.re is _ON_PHONE else f"{day} {message['clock']}"
            )
            cells = [f"{sent:%Y-%m-%d %H:%M}" if sent else None, message["sender"]]
            where, text = f"line {number}", [line[message.end() :]]
    if cells:
        yield where, [*cells, "".join(text).strip()]
