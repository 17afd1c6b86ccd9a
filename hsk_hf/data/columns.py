"""Find the columns that hold the texts and the labels."""

import unicodedata
from collections.abc import Sequence

from hsk_hf.errors import InputError

# In order of preference, for a table that has several.
NAMES = {
    "text": (
        *("text", "texts", "document", "sentence", "content", "body", "review", "comment"),
        *("본문", "내용", "텍스트", "문장", "리뷰", "댓글", "文本", "正文", "内容", "句子"),
        *("title", "headline", "제목", "标题"),
    ),
    "label": (
        *("label", "labels", "category", "class", "topic", "sentiment", "target"),
        *("분류", "라벨", "레이블", "카테고리", "범주", "주제", "标签", "类别", "分类"),
    ),
}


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
    at = match_column(columns, role, wanted)
    if at is None:
        missing = f"no {role} column" if wanted is None else f"no column {wanted!r}"
        listed = ", ".join(f"{column[:30]!r}" for column in columns[:20])
        raise InputError(
            f"{source} has {missing}. Its columns are {listed}; "
            "choose with --text-column and --label-column"
        )
    return columns[at]


def distinct_names(header: Sequence[object]) -> list[str]:
    """Name every column, so that none is lost to a blank or repeated heading."""
    names: list[str] = []
    for number, cell in enumerate(header, start=1):
        name = str("" if cell is None else cell).strip() or f"column_{number}"
        names.append(f"{name}_{number}" if name in names else name)
    return names
