"""Options that are declared once, as fields from which the command line is built."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any

from hsk_hf.errors import InputError


def option(default: Any, help: str, **argparse_settings: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_settings})


def flag_of(setting: Field) -> str:
    return setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must lie between 0 and {2**32 - 1}")


def check_options(options: Any) -> None:
    """Hold a call from Python to what the command line allows. Amounts are above 0."""
    for setting in fields(options):
        value, flag = getattr(options, setting.name), flag_of(setting)
        if value is None:
            continue
        if (choices := setting.metadata.get("choices")) and value not in choices:
            raise InputError(f"{flag} is {value!r}, not one of {', '.join(choices)}")
        if setting.name == "seed":
            check_seed(value)
        elif "type" in setting.metadata and not 0 < value < math.inf:
            raise InputError(f"{flag} must be above 0, not {value}")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A column is a name, a number from 1, or a list of these."""

    text_column: Any = option(
        None, "the column of the texts; repeat it to join several", metavar="C", action="append"
    )
    label_column: Any = option(
        None, "the column of the labels; repeat it for 0/1 columns", metavar="C", action="append"
    )
    label_separator: str | None = option(
        None, "the mark between several labels (default: the model's, or | ; # ,)", metavar="MARK"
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
