"""The options of every command that reads a table."""

from dataclasses import dataclass
from typing import Any

from hsk_hf.settings import option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A column is a name, a number from 1, or a list of these."""

    text_column: Any = option(
        None, "the column of the texts; repeat it to join several", metavar="C", action="append"
    )
    label_column: Any = option(
        None, "the column of the labels; repeat it for 0/1 columns", metavar="C", action="append"
    )
    no_header: bool = option(False, "the first row is data", action="store_true")
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949")
    config: str | None = option(None, "the configuration of a dataset", metavar="NAME")
    split: str | None = option(None, "a dataset's split, or a workbook's sheet", metavar="NAME")

    def wanted(self, role: str) -> list[str]:
        """The columns that were named for the role "text" or "label"."""
        named = getattr(self, f"{role}_column")
        several = named if isinstance(named, list | tuple) else [] if named is None else [named]
        return list(dict.fromkeys(map(str, several)))


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadOptions):
    task: str | None = option(
        None, "single-label (the default), multi-label or regression", metavar="TASK"
    )
