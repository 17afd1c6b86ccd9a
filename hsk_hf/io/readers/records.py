"""CSV and TSV as people save them. No row may swallow its neighbours over a stray quote.

The csv module lets an unclosed quote take all that follows, and strips the quotes of a headline.
"""

import re
from collections.abc import Iterable, Iterator

DELIMITERS = "\t|;,"  # Texts hold the later ones more often.


def records(
    lines: Iterable[str], delimiter: str, width: int, quoting: bool, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's line number and cells. Records should have `width` cells.

    With `quoting`, quotes that are well formed are quotes. Without, as in most TSV files, they
    are quotes only where a writer would have needed them: around a delimiter, a line break or
    a doubled quote. Everywhere else a quote is an ordinary character.
    """
    inner = '(?:[^"]++|"")*+'
    cell = f'(?:"{inner}"|(?!")[^{delimiter}\n]*+)'
    well_formed = re.compile(f"(?:{cell}[{delimiter}])*+{cell}")
    left_open = re.compile(f'(?:{cell}[{delimiter}])*+"{inner}')
    cells = re.compile(f"(?:^|[{delimiter}])({cell})")

    def is_whole(line: str) -> bool:
        return line.count(delimiter) + 1 >= width

    def flush(number: int, held: list[str]) -> Iterator[tuple[int, list[str]]]:
        record = "\n".join(held)
        needed = len(held) > 1 or '""' in record or record.count(delimiter) >= width
        if '"' in record and (quoting or needed) and well_formed.fullmatch(record):
            yield number, [_unquote(quoted) for quoted in cells.findall(record)]
        elif len(held) == 1:
            yield number, record.split(delimiter)
        else:
            for offset, line in enumerate(held):
                yield from flush(number + offset, [line])

    held: list[str] = []
    start, is_open = first_line, False
    for number, line in enumerate(lines, start=first_line):
        line = line.removesuffix("\n")
        if is_open and (quoting or not (is_whole(held[0]) and is_whole(line))):
            held.append(line)
        else:
            yield from flush(start, held)
            start, held, is_open = number, [line], False
        if '"' in line:
            is_open = bool(left_open.fullmatch('"' * is_open + line))
    yield from flush(start, held)


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
