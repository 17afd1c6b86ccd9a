"""Settings that are declared once, as fields from which the command line is built."""

from dataclasses import Field, field
from typing import Any


def option(default: Any, help: str, **argparse_settings: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_settings})


def flag_of(setting: Field) -> str:
    return setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))
