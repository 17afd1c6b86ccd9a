"""Rows of cells, as text files and workbooks hold them: find the header, and name the cells."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hsk_hf.errors import InputError
from hsk_hf.io.headings import distinct_names, fold, listed, match_column, sentence_words
from hsk_hf.io.table import Row, Table, cell_text, is_blank
from hsk_hf.options import ReadOptions

logger = logging.getLogger(__name__)

MAX_HEADER_ROWS = 3

Grid = Sequence[Sequence[object]]
_NUMBER_OR_DATE = re.compile(r"-?\d[\d,.]*$|\d{1,4} ?[-./년] ?\d\d? ?[-./월] ?\d")
_QUESTION = re.compile(r"[?？]|세요|시오|바랍니다")
_ANSWER_KINDS = ("open-ended response", "response")  # SurveyMonkey has them under its questions.
_START_DATE = ("start date", "시작일", "시작 날짜", "开始日期")


def find_header(grid: Grid, options: ReadOptions) -> tuple[int, bool]:
    """Return the header's row, and whether it names a text column.

    If none does, the header is the first row that is not just a title.
    """
    filled = [sum(not is_blank(cell) for cell in row) for row in grid]
    usual = max(sorted(set(filled) - {0}, reverse=True), key=filled.count, default=0)
    wanted = next(iter(options.wanted("text")), None)
    # A number would be found among the data.
    for at, row in enumerate(() if options.no_header or (wanted or "").isdecimal() else grid):
        if match_column(row, "text", wanted) is not None and (
            filled[at] > 1 or usual == 1 or not any(filled[:at])
        ):
            return at, True
    least = 1 if options.no_header else min(usual, 2)
    return next(at for at, count in enumerate(filled) if count >= least), False


def read_header(
    name: str,
    head: Grid,
    at: int,
    is_named: bool,
    options: ReadOptions,
    merged_down: Sequence[tuple[int, int]] = (),
) -> tuple[list[str], int]:
    """Return the headings, which may take several rows around `at`, and the first row of data.

    `merged_down` has the first and the last row of each cell that spans several.
    """
    if options.no_header:
        return [f"column_{number}" for number in range(1, len(head[at]) + 1)], at
    spans = [span for span in merged_down if span[0] <= at <= span[1] < at + MAX_HEADER_ROWS]
    top = min([at, *(first for first, _ in spans)])
    end = min(max([at, *(last for _, last in spans)]) + 1, len(head))
    if top == at > 0 and _is_split_header(head[at - 1], head[at], head[at + 1 :]):
        top -= 1
    elif end == at + 1 < len(head) and _is_split_header(head[at], head[end], head[end + 1 :]):
        end += 1
    header = _stacked(head[top:end])
    while end < min(len(head), at + MAX_HEADER_ROWS) and _describes(header, head[end]):
        end += 1
    if not is_named and end == at + 1:
        _check_header(name, header, head[end:])
    return header, end


def has_sentences(rows: Grid) -> bool:
    return sum(any(map(sentence_words, row)) for row in rows) > len(rows) / 2


def _columns(rows: Grid) -> list[list[str]]:
    return [[cell_text(cell).strip() for cell in cells] for cells in itertools.zip_longest(*rows)]


def _is_split_header(upper: Sequence[object], lower: Sequence[object], body: Grid) -> bool:
    """Recognise a header of two rows whose merged cells were lost, as in a CSV file.

    Each row has a gap where the other has a heading, and the lower one is unlike the data.
    """
    columns = _columns([upper, lower, *body])
    return (
        sum(bool(above) for above, *_ in columns) > 1
        and any(below and not above for above, below, *_ in columns)
        and any(above and not below and any(cells) for above, below, *cells in columns)
        and not any(
            heading in cells or _NUMBER_OR_DATE.match(heading)
            for above, below, *cells in columns
            for heading in filter(None, (above, below))
        )
        and not any(  # A heading has another below it only where it opens a group of columns.
            above and below and (following or sentence_words(below) > 2)
            for (above, below, *_), (following, *_) in itertools.pairwise([*columns, ["end"]])
        )
    )


def _stacked(rows: Grid) -> list[str]:
    """Return each column's lowest heading, after the one above if two columns share it."""
    columns = [list(filter(None, cells)) for cells in _columns(rows)]
    lowest = [cells[-1] if cells else "" for cells in columns]
    counts, group, header = Counter(lowest), "", []
    for cells, heading in zip(columns, lowest, strict=True):
        group = cells[0] if len(cells) > 1 else group
        if len(cells) > 1 and fold(heading) in _ANSWER_KINDS:
            heading = group
        elif cells and group and counts[heading] > 1:
            heading = f"{group} {heading}"
        header.append(heading)
    return header


def _describes(header: Sequence[object], row: Sequence[object]) -> bool:
    """Recognise a row that says what the columns hold, as survey tools write under the header."""
    cells = [fold(cell_text(cell)) for cell in row]
    if any(cell.startswith('{"importid":') or cell in _ANSWER_KINDS[:1] for cell in cells):
        return True
    if any(map(_NUMBER_OR_DATE.match, cells)):
        return False
    by_heading = dict(zip(map(fold, header), cells, strict=False))
    if " " in by_heading.get("responseid", "") or by_heading.get("startdate", "") in _START_DATE:
        return True  # Qualtrics has the questions here.
    at = match_column(header, "text", None)  # The headings again, in another language.
    is_heading = at is not None and match_column(row[at : at + 1], "text", None) is not None
    return is_heading and match_column(row, "label", None) is not None


def _check_header(name: str, header: list[str], rows: Grid) -> None:
    """Refuse a header with no usual name if it looks like data, lest a row be lost in silence.

    Sentences are headings only if some cell of their row is unlike its column, as in a form.
    """
    if header in (list(map(str, range(k, len(header) + k))) for k in (0, 1)):
        return
    is_data = stands_out = False
    for heading, *column in _columns([header, *rows]):
        if heading and (cells := list(filter(None, column))):
            is_typed = all(map(_NUMBER_OR_DATE.match, cells))
            is_choice = len(set(cells)) < len(cells) and max(map(len, cells)) < len(heading)
            is_data |= heading in cells or (is_typed and bool(_NUMBER_OR_DATE.match(heading)))
            stands_out |= is_typed or (is_choice and bool(_QUESTION.search(heading)))
        is_data |= heading.replace(".", "", 1).isdecimal()
    sentences = [heading for heading in header if len(heading.split()) > 2]
    if is_data or not (stands_out or all(heading.endswith("?") for heading in sentences)):
        raise InputError(
            f"the first row of {name} looks like data: {listed(header)}. Pass --no-header "
            "with the columns' numbers, or give --text-column a heading"
        )
    if sentences and not (stands_out and all(map(_QUESTION.search, sentences))):
        logger.warning("%s: took %s for headings; if data, pass --no-header", name, listed(header))


def named_rows(
    name: str, header: Sequence[object], rows: Iterable[tuple[str, Sequence[object]]]
) -> Table:
    """Return a table of the `rows` that are not blank."""
    while is_blank(header[-1]) and len(header) > 1:
        header = header[:-1]
    columns = distinct_names(header)

    def named() -> Iterator[Row]:
        for where, cells in rows:
            if not all(map(is_blank, cells[len(columns) :])):
                raise InputError(
                    f"{name}, {where}: {len(cells)} cells under {len(columns)} headings; "
                    "quote a text that holds the delimiter"
                )
            if not all(map(is_blank, cells)):
                yield where, dict(itertools.zip_longest(columns, cells[: len(columns)]))

    return Table(name, columns, named())
