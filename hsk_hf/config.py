"""The settings of a model."""

from hsk_hf.errors import InputError

FORMAT_VERSION = 2


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"this model was saved in format {version}, and this hsk-hf reads formats up to "
            f"{FORMAT_VERSION}; upgrade hsk-hf"
        )
