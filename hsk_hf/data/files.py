"""Open a user's text file, or standard input."""

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from hsk_hf.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp949"]
SAMPLE_BYTES = 1 << 20
# A sample must not end inside a character: take UTF-16's mark, or all up to the last space.
_SAMPLE = re.compile(rb"(?s)\xff\xfe|\xfe\xff|.{4000,}\s|.*")


def read_lines(source: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield lines lazily, with any kind of line break as "\\n". The source "-" is the input."""
    with contextlib.ExitStack() as stack:
        file = sys.stdin.fileno() if source == "-" else existing(source)
        raw = stack.enter_context(open(file, "rb", SAMPLE_BYTES, closefd=source != "-"))
        if encoding is None:
            sample = _SAMPLE.match(raw.peek())[0]  # type: ignore[index, attr-defined]
            found = from_bytes(sample, cp_isolation=ENCODINGS, threshold=10).best()
            if found is None:
                raise InputError(f"{source} is not UTF-8, UTF-16 or CP949; name its --encoding")
            encoding = found.encoding
        try:
            for line in io.TextIOWrapper(raw, encoding):
                yield line.removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(f"cannot read {source} ({error}); name its --encoding") from error


def existing(source: str | Path) -> Path:
    path = Path(source)
    if not path.exists():
        raise InputError(f"there is no file {source}")
    return path
