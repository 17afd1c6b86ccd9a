"""The options of every command that reads a table."""

from dataclasses import dataclass

from hsk_hf.settings import option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    text_column: str | None = option(None, "the column that holds the texts", metavar="NAME")
    label_column: str | None = option(None, "the column that holds the labels", metavar="NAME")
    encoding: str | None = option(None, "needed unless it is UTF-8, UTF-16 or CP949")
    config: str | None = option(None, "the configuration of a dataset", metavar="NAME")
    split: str | None = option(None, "a dataset's split, or a workbook's sheet", metavar="NAME")
