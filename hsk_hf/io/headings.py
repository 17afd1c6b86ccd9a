"""Find the columns that hold the texts and the labels."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence

from hsk_hf.errors import InputError
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.table import Cells, Table, cell_of, is_blank
from hsk_hf.options import ReadOptions

logger = logging.getLogger(__name__)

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
_SENTENCE_END = re.compile(r"[다요까죠네음함임][\Wㄱ-ㅣ]*+$|[.!?]$")


def fold(name: object) -> str:
    """Return a heading without what does not count: case, width and the spaces around it."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def match_column(columns: Sequence[object], role: str, wanted: str | None) -> int | None:
    """Return the index of the `wanted` column, or else of one with a usual name for the `role`."""
    if wanted is not None and wanted in columns:
        return columns.index(wanted)
    folded = [fold(column) for column in columns]
    names = NAMES[role] if wanted is None else [fold(wanted)]
    return next((folded.index(name) for name in names if name in folded), None)


def find_column(source: str, columns: Sequence[str], role: str, wanted: str | None) -> str:
    """Return the heading of the "text" or the "label" column, or say how to choose one."""
    choose = "--text-column and --label-column, and pass --no-header if the first row is data"
    if wanted is not None:
        return find_heading(source, columns, wanted, choose)
    if (at := match_column(columns, role, None)) is None:
        hint = f"Its columns are {listed(columns)}; choose with {choose}"
        raise InputError(f"{source} has no {role} column. {hint}")
    return columns[at]


def find_heading(source: str, columns: Sequence[str], wanted: str, option: str) -> str:
    """Return the column that a name, a nested field such as `labels.binary` or a number means."""
    if (at := match_column(columns, "", wanted)) is not None:
        return columns[at]
    if wanted in map(str, range(1, len(columns) + 1)):
        return columns[int(wanted) - 1]
    parts = wanted.split(".")
    for start in range(len(parts)):  # The rows of `items.title` are the objects in `items`.
        if (ending := ".".join(parts[start:])) in columns or parts[start] in columns:
            return ending
    hint = f"Its columns are {listed(columns)}; choose with {option}"
    raise InputError(f"{source} has no column {wanted!r}. {hint}")


def text_columns(table: Table, options: ReadOptions, quiet: bool = False) -> list[str]:
    """Return the named columns, or one with a usual name, or the only one of Korean sentences."""
    head = table.head()
    if wanted := options.wanted("text"):
        columns = [find_column(table.name, table.columns, "text", name) for name in wanted]
        for column in set(columns) - set(table.columns):
            if head and all(cell_of(row, column) is None for row in head):
                hint = f"Its fields are {listed(list(fields(head[0])))}"
                raise InputError(f"{table.name} has no field {column!r}. {hint}")
        return columns
    if options.no_header and len(table.columns) == 1:
        return table.columns
    usual = [column for column in table.columns if column not in table.inherited]
    at = match_column(usual, "text", None)
    if at is not None and any(_KOREAN_WORD.search(str(row.get(usual[at]))) for row in head):
        return [usual[at]]
    korean = _sentence_columns(table)
    if at is not None and korean:
        raise InputError(
            f"{table.name}: the column {usual[at]!r} is not Korean, but {korean[0]!r} is; "
            "choose with --text-column"
        )
    if at is None and len(korean) > 1:
        message = f"{table.name} has no text column with a usual name, and Korean texts in"
        raise InputError(f"{message} {listed(korean)}; choose with --text-column")
    if at is None and korean:
        if not quiet:
            message = "%s: texts from %r, the only column of Korean sentences"
            logger.info(message, table.name, korean[0])
        return korean
    return [find_column(table.name, table.columns, "text", None) if at is None else usual[at]]


def _sentence_columns(table: Table) -> list[str]:
    """Return the columns of Korean sentences, or if none ends like one, those of Korean phrases."""
    head = table.head()
    texts: dict[str, list[object]] = {}
    ours = {name for column in guess_columns(table.columns, head) for name in column.headings}
    for row in head:
        for name, cell in fields(row).items():
            is_other = name in ours or name in table.inherited or fold(name) in NAMES["label"]
            if not is_other and not is_blank(cell):
                texts.setdefault(name, []).append(cell)
    phrases = {
        name: cells
        for name, cells in texts.items()
        if sum(map(sentence_words, cells)) > 1.5 * len(cells) and 5 * len(cells) >= len(head)
    }
    varied = {
        name: cells for name, cells in phrases.items() if 2 * len(set(map(str, cells))) > len(cells)
    }
    sentences = [
        name
        for name, cells in varied.items()
        if 3 * sum(bool(_SENTENCE_END.search(str(cell).strip()[-20:])) for cell in cells)
        >= len(cells)
    ]
    return sentences or list(varied or phrases)


def sentence_words(cell: object) -> int:
    """Count the Korean words of a text that has several."""
    if not isinstance(cell, str):
        return 0
    count = sum(bool(_KOREAN_WORD.search(word)) for word in cell.split())
    return count if count > 1 else 0


def fields(row: Cells, prefix: str = "") -> Cells:
    """Return a row's cells, with the fields of nested objects under names like `labels.binary`."""
    flat: Cells = {}
    for name, cell in row.items():
        flat |= (
            fields(cell, f"{prefix}{name}.")
            if isinstance(cell, dict)
            else {f"{prefix}{name}": cell}
        )
    return flat


def usual_label_column(columns: Mapping[str, str]) -> str | None:
    """Return the heading with a usual name for labels. `columns` maps headings to their names."""
    at = match_column(list(columns.values()), "label", None)
    return None if at is None else list(columns)[at]


def only_column(columns: Sequence[str]) -> str | None:
    """Return the only one of `columns` that does not number the rows, if there is just one."""
    left = [column for column in columns if fold(column) not in _NUMBERING]
    return left[0] if len(left) == 1 else None


def listed(cells: Sequence[object]) -> str:
    """Return the first cells, quoted for a message."""
    return ", ".join(repr(str(cell)[:30]) for cell in cells[:20])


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
