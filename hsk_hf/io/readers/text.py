"""Text files: CSV, TSV, fastText's lines, chats, a text per line, and other formats so named."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.headings import match_column
from hsk_hf.io.readers import conllu, grid, json_rows, kakao
from hsk_hf.io.readers.records import DELIMITERS, records, split_line
from hsk_hf.io.table import HEAD_ROWS, Source, Table, unescape_formula
from hsk_hf.options import ReadOptions

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    rest = itertools.dropwhile(
        lambda line: not line[1].strip(), enumerate(source.lines(options.encoding), 1)
    )
    numbered = list(itertools.islice(rest, HEAD_ROWS))
    if not numbered:
        raise InputError(f"{source.name} is empty")
    (first_line, first), head = numbered[0], [line for _, line in numbered]
    lines = itertools.chain(head, (line for _, line in rest))
    if re.match(r'(\[\s*)?\{\s*"|\[$', first.strip()):
        return json_rows.from_lines(source, itertools.chain(["\n"] * (first_line - 1), lines))
    if conllu.is_conllu(head):
        return conllu.from_lines(source, lines, first_line)
    if _FASTTEXT_LABEL.search(first):
        return grid.named_rows(source.name, ["text", "label"], _fasttext(lines, first_line))
    if kakao.is_export(head):
        return grid.named_rows(source.name, kakao.COLUMNS, kakao.messages(lines, first_line))
    suffix = source.path.suffix.lower()
    if (layout := _layout(head, suffix, options)) is None:
        cells = (
            (f"line {n}", [line.removesuffix("\n")]) for n, line in enumerate(lines, first_line)
        )
        name = next((one for one in options.wanted("text") if not one.isdecimal()), "text")
        return grid.named_rows(source.name, [name], cells)
    at, named, mark = layout
    header = split_line(head[at], mark)
    if len(header) == 1:
        mark = "\t"  # With one column, commas belong to the text.
    quoting = suffix == ".csv" or mark in ",;" or (head[at][0] == '"' and not options.no_header)
    found = records(itertools.islice(lines, at, None), mark, len(header), quoting, first_line + at)
    top = list(itertools.islice(found, HEAD_ROWS))
    if quoting and len(header) > 1:
        header = top[0][1]  # A form's question may have several lines.
    if options.no_header:
        header = grid.numbered_header(len(header))
    elif not named:
        grid.check_header(source.name, header, [row for _, row in top[1:]])
    body: Any = itertools.chain(top if options.no_header else top[1:], found)
    if header == kakao.MAC_COLUMNS:
        body = ((n, row) for n, row in body if not kakao.NOTICE.match(row[-1]))
    if guess_columns(header, []):  # Ours, in which formulas were escaped.
        header = list(map(unescape_formula, header))
        body = ((n, list(map(unescape_formula, row))) for n, row in body)
    return grid.named_rows(source.name, header, ((f"line {n}", row) for n, row in body))


def _layout(head: list[str], suffix: str, options: ReadOptions) -> tuple[int, bool, str] | None:
    """The header's row, whether it names a text column, and the delimiter. None for plain lines."""
    numbers = [one for role in ("text", "label") for one in options.wanted(role) if one.isdecimal()]
    wants_columns = bool(set(numbers) - {"1"})
    found = []
    for rank, mark in enumerate(DELIMITERS):
        rows = [split_line(line, mark) for line in head]
        if not any(cell.strip() for row in rows for cell in row):
            continue
        at, named = grid.find_header(rows, options)
        width = len(rows[at])
        widths = [line.count(mark) + 1 for line in head if line.strip()]
        is_even = width > 1 and (set(widths) == {width} or _is_even(head[at:], mark, width))
        is_tabbed = mark == "\t" and is_even and len(widths) > 1
        is_likely = suffix in (".csv", ".tsv") or is_tabbed or (width > 1 and wants_columns)
        if is_likely or (named and width > 1):
            has_label = match_column(rows[at], "label", None) is not None
            order = (
                not named,
                not has_label,
                not is_even,
                rank if is_even and not named else -width,
            )
            found.append((order, (at, named, mark)))
    return min(found)[1] if found else None


def _is_even(lines: list[str], mark: str, width: int) -> bool:
    """The last record may be cut off."""
    rows = [row for _, row in records(lines, mark, width, quoting=mark != "\t") if any(row)]
    return all(len(row) == width for row in rows[: -1 if len(lines) == HEAD_ROWS else None])


def _fasttext(lines: Iterator[str], first_line: int) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(lines, first_line):
        labels = "|".join(_FASTTEXT_LABEL.findall(line))
        yield f"line {number}", [_FASTTEXT_LABEL.sub("", line).strip(), labels]
