"""JSON and JSON Lines: flat rows, rows nested in an envelope, and Label Studio's exports."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.files import parse_json
from hsk_hf.io.headings import NAMES, fields, fold, match_column, sentence_words
from hsk_hf.io.readers import label_studio
from hsk_hf.io.table import HEAD_ROWS, Cells, Row, Source, Table, cell_of
from hsk_hf.options import ReadOptions

MAX_INHERITED = 100  # The most fields that a row takes from the objects around it.
SAMPLED_ITEMS = 1000  # Of each list, to find the one with the texts.
_NOT_ROWS = (*NAMES["label"], "evidence", "phrases")

KeyPath = tuple[str, ...]  # The keys that lead to a list of rows, such as document, paragraph.


def read(source: Source, lines: Iterator[str] | None = None) -> Table:
    """Return the file's objects as rows, or else the nested objects that hold its texts."""
    objects = Table(source.name, [], _objects(source, lines or source.lines()))
    path = _path_to_texts(objects.head(), source.options)
    inherited: set[str] = set()

    def nested_rows() -> Iterator[Row]:
        pairs = (pair for _, top in objects.rows for pair in _descend(top, path, 0, {}))
        for number, (row, around) in enumerate(pairs, start=1):
            extra = {name: cell for name, cell in around.items() if name not in row}
            inherited.update(extra if number <= HEAD_ROWS else ())
            yield f"row {number}", row | extra

    rows = nested_rows() if path else objects.rows
    return Table(source.name, [], rows, inherited=inherited).with_keys_as_columns()


def _objects(source: Source, lines: Iterator[str]) -> Iterator[Row]:
    """Yield the objects at the top of a file, which is one document or has one on each line."""

    def parse(text: str, line: int) -> Any:
        try:
            return parse_json(text, line)
        except InputError as error:
            raise InputError(f"{source.name}, {error}") from error

    rest = itertools.dropwhile(lambda line: not line[1].strip(), enumerate(lines, start=1))
    start, first = next(rest, (1, "[]"))
    numbered, first = itertools.chain([(start, first)], rest), first.strip()
    is_json = source.path.suffix.lower() == ".json"
    if first.startswith("{") and first != "{" and (first.endswith("}") or not is_json):
        documents = ((f"line {n}", parse(line.rstrip(), n)) for n, line in numbered if line.strip())
    else:
        whole = ["".join(line for _, line in numbered)]
        documents = (("row 1", parse(text, start)) for text in whole)
    top = list(itertools.islice(documents, 2))
    for where, document in itertools.chain(top, documents):
        items = _items(document, len(top) == 1 and is_json)
        for number, item in enumerate(items, start=1):
            yield where if len(items) == 1 else f"row {number}", _cells(item, "text")


def _items(document: Any, is_whole_file: bool) -> list[Any]:
    """Return the rows of a list, a list under one key, or what pandas and `datasets` write."""
    if not isinstance(document, dict) or not document or label_studio.is_task(document):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if len(values) == 1 and isinstance(values[0], list):
        return [row if isinstance(row, dict) else dict.fromkeys(document, row) for row in values[0]]
    columns, rows = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and _all_are(list, rows):
        return [dict(zip(map(str, columns), row, strict=False)) for row in rows]
    is_even = _all_are(list, values) and len(set(map(len, values))) == 1
    if is_even and not any(column and _all_are(dict, column) for column in values[:1]):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    # A row's nested fields look like columns too, but columns share an index.
    is_indexed = _all_are(dict, values) and all(v.keys() == values[0].keys() for v in values)
    if is_indexed and (is_whole_file or "".join(values[0]).isdecimal()):
        has_text = [
            match_column(list(keys), "text", None) is not None for keys in (document, values[0])
        ]
        if has_text == [False, True] or "".join(document).isdecimal():  # Rows under their ids.
            return values
        return [{name: column[key] for name, column in document.items()} for key in values[0]]
    return [document]


def _all_are(kind: type, values: list[Any]) -> bool:
    return all(isinstance(value, kind) for value in values)


def _cells(item: object, name: str) -> Cells:
    if label_studio.is_task(item):
        return label_studio.labelled_row(item)
    return item if isinstance(item, dict) else {name: item}


def _path_to_texts(head: list[Cells], options: ReadOptions) -> KeyPath:
    """Return the path to the objects with the named text column, or with the most Korean prose.

    Objects at the top that have a text of their own are the rows, whatever lists they hold,
    unless there is just one, which is an envelope if a list has far more prose.
    """
    wanted = next((name for name in options.wanted("text") if not name.isdecimal()), None)
    words: Counter[KeyPath] = Counter()
    named: set[KeyPath] = set()
    waiting: list[tuple[KeyPath, Cells]] = [((), top) for top in head]
    status = _status_fields(head)
    for path, row in waiting:  # Breadth first, so that the outer list wins a tie.
        cells = fields(row)
        if wanted is None:
            texts = [cell for name, cell in cells.items() if path or name not in status]
            is_named = match_column(list(row), "text", None) is not None
        else:
            texts = [cell_of(row, name) for name in _endings(wanted, path)]
            is_named = any(isinstance(text, str) for text in texts)
        named |= {path} if is_named else set()
        words[path] += sum(map(sentence_words, texts))
        for name, items in cells.items():
            if isinstance(items, list) and (wanted or fold(name) not in _NOT_ROWS):
                inner, key = (*path, name), name.rpartition(".")[2]
                waiting += ((inner, _cells(item, key)) for item in items[:SAMPLED_ITEMS])
    paths = [path for path in words if wanted is None or path in named]
    best = max(paths, key=lambda path: (words[path], path in named), default=())
    if not words[best]:  # No Korean prose, so only names are left to go by.
        return best if best in named else ()
    has_own_texts = () in named and words[()] and len(head) > 1
    return best if words[best] > 2 * words[()] and not has_own_texts else ()


def _status_fields(head: list[Cells]) -> set[str]:
    """Return the fields, such as `resultMsg`, in which each response of an API says the same."""
    tops = list(map(fields, head))
    names = (name for top in tops[:1] for name in top if fold(name).endswith(("message", "msg")))
    return {name for name in names if all(top.get(name) == tops[0][name] for top in tops)}


def _endings(wanted: str, path: KeyPath) -> list[str]:
    """Return `items.title` and its endings, such as `title`, as far as `path` has their start."""
    parts, around = wanted.split("."), ".".join(("", *path))
    starts = [n for n in range(1, len(parts)) if around.endswith(".".join(("", *parts[:n])))]
    return [".".join(parts[start:]) for start in (0, *starts)]


def _descend(row: Cells, path: KeyPath, depth: int, around: Cells) -> Iterator[tuple[Cells, Cells]]:
    """Yield each object at the end of `path`, with the fields of the objects around it."""
    if depth == len(path):
        yield row, around
        return
    cells, prefix = fields(row), "".join(f"{key}." for key in path[:depth])
    nearest = ((prefix + name, x) for name, x in cells.items() if not isinstance(x, list))
    around = dict(itertools.islice(itertools.chain(nearest, around.items()), MAX_INHERITED))
    items = cells.get(path[depth])
    for item in items if isinstance(items, list) else ():
        yield from _descend(_cells(item, path[depth].rpartition(".")[2]), path, depth + 1, around)
