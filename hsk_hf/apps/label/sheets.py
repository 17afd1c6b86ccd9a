"""The sheet that the page gives out, and the labels that a file brings in.

A file may be an old copy, or a sheet that was corrected while labelling went on. So its labels
are merged three ways: only what differs from the version that the file came from is taken over.
"""

import contextlib
import io
import itertools
import logging
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

from hsk_hf.apps.label.choices import MAX_NAME_LENGTH, Choices, State, is_valid_name
from hsk_hf.apps.label.journal import Event
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.labels import MAX_NAMES, Name, given_labels
from hsk_hf.io.table import HEAD_ROWS
from hsk_hf.io.writers.tables import out_of_the_way, xlsx_records
from hsk_hf.options import ReadOptions
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

Names = frozenset[str]  # The labels of one row.


class Version(NamedTuple):
    """The labels of a sheet that was downloaded, or of a file that was read."""

    event: int
    created: str | None
    labels: dict[int, set[Names]]  # By group. In a file, copies may disagree.


def download(choices: Choices, documents: Sequence[Document]) -> bytes:
    """Return a workbook of the user's columns and `label`, and record that it was given out.

    Our guesses are left out. Without the columns that mark them, they would pass for labels.
    """
    head = [document.cells for document in documents[:HEAD_ROWS]]
    guesses = guess_columns(list(head[0]), head)
    left_out = {heading for column in guesses for heading in column.headings}

    def record(row: int, document: Document) -> dict[str, object]:
        ours: dict[str, object] = {} if document.text_column else {"text": document.text}
        ours["label"] = "|".join(choices.names_of(row)) or None
        cells = {name: cell for name, cell in document.cells.items() if name not in left_out}
        return out_of_the_way(cells, ours) | ours

    dropdown = {"label": [name.label for name in choices.state.classes.values()]}
    stream = io.TextIOWrapper(buffer := io.BytesIO())
    xlsx_records(itertools.starmap(record, enumerate(documents)), stream, dropdown)
    stream.flush()
    with contextlib.suppress(OSError):  # On a full disk, the sheet is the way to save the work.
        choices.append({"kind": "download", "created": _creation_time(buffer)})
    return buffer.getvalue()


def _creation_time(file: Path | BinaryIO) -> str | None:
    """Return when a workbook was created, to the second, or None for any other file."""
    unreadable = OSError, KeyError, zipfile.BadZipFile, ElementTree.ParseError
    with contextlib.suppress(*unreadable), zipfile.ZipFile(file) as book:
        properties = ElementTree.fromstring(book.read("docProps/core.xml"))
        return properties.findtext("{*}created", "")[:19] or None
    return None


def take_over(
    choices: Choices,
    source: str,
    documents: Sequence[Document],
    options: ReadOptions,
    names: Sequence[Name],
) -> None:
    """Add the classes in `names` that the folder never had, and the file's new labels.

    A blank cell removes no label. Where both the file and the page have changed a label, the
    later change stands.
    """
    state, file = choices.state, user_path(source)
    created, modified = (
        (_creation_time(file), file.stat().st_mtime) if file.is_file() else (None, 0)
    )
    if created and {"kind": "download", "created": created} in choices.events:
        options = ReadOptions()  # They describe the first file. Ours has its labels in `label`.
    else:
        created = None
    given = given_labels(source, documents, options, None)
    if not (created or options.label_column) and _is_another_matter(choices, names, given):
        logger.info(
            "%s: left its labels alone, since none is a class of --name; --label-column takes them",
            file.name,
        )
        given = [[] for _ in given]
    in_file = {
        group: votes
        for group, rows in choices.rows.items()
        if (votes := Counter(frozenset(given[row]) for row in rows if given[row]))
    }
    base = _base_version(choices, in_file, created)
    changed: dict[int, list[str]] = {}
    has_news = False
    for group, votes in in_file.items():
        if new := [x for x, _ in votes.most_common() if x not in base.labels.get(group, ())]:
            has_news, chosen = True, state.labelled_by.get(group, 0)
            if chosen <= base.event or choices.events[chosen]["time"] < modified:
                rows = choices.rows[group]
                changed[group] = next(given[row] for row in rows if set(given[row]) == new[0])

    events, numbers = _new_classes(choices, names, [x for row in changed.values() for x in row])
    classes = {group: [numbers[label] for label in row] for group, row in changed.items()}
    taken = [group for group in classes if set(classes[group]) != set(state.labels.get(group, ()))]
    if taken:
        labels = [(choices.text_of(group), classes[group]) for group in taken]
        events.append({"kind": "label", "labels": labels, "time": modified})
    if has_news:  # It comes last, so an import that a kill cut short is done again.
        pairs = [(text, row) for text, row in zip(choices.texts, given, strict=True) if row]
        events.append({"kind": "import", "given": pairs, "created": created})
    if events:
        choices.append(*events)
    _report(choices, given, taken, file.name)


def _is_another_matter(choices: Choices, names: Sequence[Name], given: list[list[str]]) -> bool:
    """Return whether the user has named the classes, and a file's labels are none of them."""
    if any(event["kind"] == "import" for event in choices.events):
        return False
    earlier = (x for x in choices.events if x["kind"] == "class" and x.keys() == {"kind", "name"})
    named = {name.label for name in names} | {event["name"][0] for event in earlier}
    labels = {label for row in given for label in row}
    return len(named) > 1 and bool(labels) and labels.isdisjoint({*named, *choices.state.numbers})


def _base_version(
    choices: Choices, in_file: dict[int, Counter[Names]], created: str | None
) -> Version:
    """Return the version that the file came from: of those that it can be, the most similar."""

    def differences(version: Version) -> int:
        labels = version.labels
        return sum(set(in_file.get(x, ())) != labels.get(x, set()) for x in choices.rows)

    versions = (x for x in _versions(choices) if created in (None, x.created))
    return min(versions, key=lambda version: (differences(version), -version.event))


def _versions(choices: Choices) -> Iterator[Version]:
    yield Version(0, None, {})
    for number, event in enumerate(choices.events):
        labels: dict[int, set[Names]] = {}
        if event["kind"] == "download":
            state = State(choices.events[:number], choices.groups)
            labels = {group: {frozenset(state.names_of(group))} for group in state.labels}
        for text, names in event.get("given", ()):
            labels.setdefault(choices.groups[text], set()).add(frozenset(names))
        if labels or event.get("created"):
            yield Version(number, event.get("created"), labels)


def _new_classes(
    choices: Choices, names: Sequence[Name], labels: list[str]
) -> tuple[list[Event], dict[str, int]]:
    """Return the events that add the missing classes, and the class that each name stands for."""
    numbers = _class_numbers(choices.state)
    ever = {event["name"][0] for event in choices.events if "name" in event}
    missing = {label: Name(label) for label in labels if label not in numbers}
    missing |= {name.label: name for name in names if name.label not in ever}
    if (count := len(choices.state.classes) + len(missing)) > MAX_NAMES:
        raise InputError(f"there are {count:,} different labels; the limit is {MAX_NAMES}")
    for number, label in enumerate(missing, start=len(choices.events)):
        if not is_valid_name(label):
            raise InputError(f"the name {label!r:.70} has over {MAX_NAME_LENGTH} letters, or a |")
        numbers[label] = number
    return [{"kind": "class", "name": name} for name in missing.values()], numbers


def _class_numbers(state: State) -> dict[str, int]:
    """Return the class of each name. A file may still have one that was renamed or merged."""
    former = {label: x for label, old in state.numbers.items() for x in state.surviving([old])}
    return former | {name.label: number for number, name in state.classes.items()}


def _report(choices: Choices, given: list[list[str]], taken: list[int], source: str) -> None:
    """Say how many labels were taken over, and where the folder and the file differ."""
    state, numbers = choices.state, _class_numbers(choices.state)
    if taken:
        count = sum(len(choices.rows[group]) for group in taken)
        logger.info("%s: took over the labels of %s", source, _counted(count, "row"))
    differing = sorted(
        row + 1
        for group, rows in choices.rows.items()
        for row in rows
        if given[row] and set(map(numbers.get, given[row])) != set(state.labels.get(group, ()))
    )
    if differing:
        shown = ", ".join(map(str, differing[:5])) + ", ..." * (len(differing) > 5)
        logger.info(
            "%s: left the labels of %s (%s), since the text has a newer label, or its copies"
            " another; to change them, correct a newly downloaded sheet",
            *(source, _counted(len(differing), "row"), shown),
        )
    if absent := len(state.labels.keys() - choices.rows.keys()):
        kept = _counted(absent, "text")
        logger.info("%s: the folder also keeps the labels of %s not in this file", source, kept)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
