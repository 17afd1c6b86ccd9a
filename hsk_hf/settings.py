"""Settings that are declared once, as fields from which the command line is built."""

import math
from dataclasses import Field, field, fields
from typing import Any

from hsk_hf.errors import InputError


def option(default: Any, help: str, **argparse_settings: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_settings})


def flag_of(setting: Field) -> str:
    return setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))


def check_options(options: Any) -> None:
    """Hold a call from Python to what the command line allows. Amounts are above 0."""
    for setting in fields(options):
        value, flag = getattr(options, setting.name), flag_of(setting)
        if value is None:
            continue
        if (choices := setting.metadata.get("choices")) and value not in choices:
            raise InputError(f"{flag} is {value!r}, not one of {', '.join(choices)}")
        if setting.name == "seed":
            if not 0 <= value < 2**32:
                raise InputError(f"--seed must lie between 0 and {2**32 - 1}")
        elif "type" in setting.metadata and not 0 < value < math.inf:
            raise InputError(f"{flag} must be above 0, not {value}")
