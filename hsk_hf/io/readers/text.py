"""Text files: CSV, TSV, a text per line, and other formats under such a name."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.headings import match_column
from hsk_hf.io.readers import conllu, grid, json_rows, line_formats
from hsk_hf.io.table import HEAD_ROWS, Source, Table, unescape_formula
from hsk_hf.options import ReadOptions

_JSON_START = re.compile(r'(\[\s*)?\{\s*"|\[\{?[ \t]*(\n|\Z)')
_HTML_START = re.compile(r"<(!doctype html|\?xml|html|head|meta|style|body|table)\b", re.IGNORECASE)
DELIMITERS = "\t|;,"  # Texts hold the later ones more often.
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx")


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
    if known := line_formats.recognise(head, enumerate(lines, 1)):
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
    if header == line_formats.MAC_CHAT_COLUMNS:
        body = ((n, row) for n, row in body if not line_formats.CHAT_NOTICE.match(row[-1]))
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
