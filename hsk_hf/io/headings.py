"""Find the columns that hold the texts and the labels."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.table import Table
from hsk_hf.options import ReadOptions

RATINGS = ("score", "rating", "stars", "평점", "별점", "评分")
# In order of preference, for a table that has several.
NAMES = {
    "text": (
        *("text", "texts", "document", "sentence", "content", "body", "review", "comment"),
        *("본문", "내용", "텍스트", "문장", "리뷰", "댓글", "文本", "正文", "内容", "句子"),
        *("title", "headline", "제목", "标题", "message"),
    ),
    "label": (
        *("label", "labels", "category", "class", "topic", "sentiment", "target"),
        *("분류", "라벨", "레이블", "카테고리", "범주", "주제", "标签", "类别", "分类"),
        *RATINGS,
    ),
}
_NUMBERING = ("id", "idx", "index", "no", "번호", "unnamed: 0", "row")
_KOREAN_WORD = re.compile("[가-힣\u1100-\u11ff]+")


def fold(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def match_column(columns: Sequence[object], role: str, wanted: str | None) -> int | None:
    """Case and surrounding spaces do not count, unless they are all that tells columns apart."""
    if wanted is not None and wanted in columns:
        return columns.index(wanted)
    folded = [fold(column) for column in columns]
    names = NAMES[role] if wanted is None else [fold(wanted)]
    return next((folded.index(name) for name in names if name in folded), None)


def find_column(source: str, columns: Sequence[str], role: str, wanted: str | None) -> str:
    choose = "--text-column and --label-column, and pass --no-header if the first row is data"
    if wanted is not None:
        return find_heading(source, columns, wanted, choose)
    if (at := match_column(columns, role, None)) is None:
        found = f"Its columns are {listed(columns)}; choose with {choose}"
        raise InputError(f"{source} has no {role} column. {found}")
    return columns[at]


def find_heading(source: str, columns: Sequence[str], wanted: str, option: str) -> str:
    """`wanted` is a name, a nested field such as `labels.binary`, or a number from 1."""
    if (at := match_column(columns, "", wanted)) is not None:
        return columns[at]
    if wanted in map(str, range(1, len(columns) + 1)):
        return columns[int(wanted) - 1]
    if wanted.partition(".")[0] in columns:
        return wanted
    found = f"Its columns are {listed(columns)}; choose with {option}"
    raise InputError(f"{source} has no column {wanted!r}. {found}")


def text_columns(table: Table, options: ReadOptions) -> list[str]:
    if wanted := options.wanted("text"):
        return [find_column(table.name, table.columns, "text", one) for one in wanted]
    if options.no_header and len(table.columns) == 1:
        return table.columns
    column = find_column(table.name, table.columns, "text", None)
    if len(table.columns) > 1 and not _korean_words(head := table.head(), column):
        others = [one for one in table.columns if fold(one) not in NAMES["label"]]
        if korean := [one for one in others if _korean_words(head, one) > 1.5 * len(head)]:
            raise InputError(
                f"{table.name}: the column {column!r} is not Korean, but {korean[0]!r} is; "
                "choose with --text-column"
            )
    return [column]


def usual_label_column(columns: Mapping[str, str]) -> str | None:
    """Return the heading with a usual name for labels. `columns` maps headings to their names."""
    at = match_column(list(columns.values()), "label", None)
    return None if at is None else list(columns)[at]


def only_column(columns: Sequence[str]) -> str | None:
    """Return the only one of `columns` that does not number the rows, if there is just one."""
    left = [column for column in columns if fold(column) not in _NUMBERING]
    return left[0] if len(left) == 1 else None


def listed(cells: Sequence[object]) -> str:
    return ", ".join(repr(str(cell)[:30]) for cell in cells[:20])


def _korean_words(rows: list[dict[str, Any]], column: str) -> int:
    return sum(len(_KOREAN_WORD.findall(str(row.get(column)))) for row in rows)


def distinct_names(header: Sequence[object]) -> list[str]:
    """Name every column, so that none is lost to a blank or repeated heading."""
    written = ["" if cell is None else str(cell).strip() for cell in header]
    reserved, names = set(written), {}
    for number, heading in enumerate(written, start=1):
        name = heading or f"column_{number}"
        while name in names or (name != heading and name in reserved):
            name = f"{name}_{number}"
        names[name] = number
    return list(names)
