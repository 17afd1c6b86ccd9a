"""Parse JSON that a user wrote."""

import json
from typing import Any

from hsk_hf.errors import InputError

# Far below Python's own limit, so that what was read can also be written.
MAX_DEPTH = 100


def parse_json(text: str, first_line: int = 1) -> Any:
    """Errors begin with the line, counted from `first_line`; the caller adds the file's name."""
    too_deep = InputError(f"line {first_line}: the JSON is nested more than {MAX_DEPTH} deep")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line}: not valid JSON ({error.msg})") from error
    except ValueError as error:
        raise InputError(f"line {first_line}: the JSON holds a number that is too long") from error
    except RecursionError as error:
        raise too_deep from error
    if text.count("[") + text.count("{") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise too_deep
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if isinstance(one, list | dict)]:
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
        depth += 1
    return depth
