"""The file of a labelling folder: one JSON event a line, which is only ever appended to."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter
from typing_extensions import TypedDict  # Before Python 3.12, pydantic needs this one.

from hsk_hf.errors import InputError
from hsk_hf.io.files import explaining_failed_writes, replacing
from hsk_hf.io.table import escape_formula
from hsk_hf.text.document import Document

FILE, FORMAT = "choices.jsonl", 2
MAX_HASHED_BYTES = 1 << 30  # The work spent on looking for added rows in a format 1 folder's file.


class Event(TypedDict, total=False):
    """An event's number is its line, from 0. A class has the number of the event that added it."""

    kind: str  # A key of `_FIELDS`.
    format: int
    checksums: list[int]  # A sample of the texts, which tells another job's file from this one.
    name: tuple[str, str]  # A class's label and its description.
    target: int  # The class that changes, or the event that is undone or redone.
    into: int
    labels: list[tuple[str, list[int]]]  # Texts and their classes. One without any is skipped.
    clears: bool  # A text that is skipped loses its label, which it would otherwise keep.
    screenful: bool  # They were the model's guesses, confirmed together.
    random: bool  # Format 1 had drawn the text at random.
    examples: list[int]  # The checksums of texts that discovery put in the new class.
    kept: list[int]  # The same, and the name, for the class that it was split from.
    kept_name: tuple[str, str]
    digest: str  # Of the labels that the saved model and its report were made from.
    time: float  # When the labels were chosen, in Unix time.
    given: list[tuple[str, list[str]]]  # A file's texts and the names of their labels.
    created: str | None  # A downloaded workbook's creation time, which editors keep.
    tab: str  # The browser tab that may undo it.


_EVENTS = TypeAdapter(list[Event])
_FIELDS = {  # Those that each kind must have.
    "start": {"format", "checksums"},
    "class": {"name"},
    "rename": {"target", "name"},
    "merge": {"target", "into"},
    "drop": {"target"},
    "split": {"target", "name", "examples", "kept", "kept_name", "labels"},
    "label": {"labels", "time"},
    "undo": {"target"},
    "redo": {"target"},
    "enough": set(),  # The page advised to stop.
    "saved": {"digest"},
    "download": set(),
    "import": {"given"},
}


def read_events(path: Path, documents: Sequence[Document]) -> list[Event]:
    """Return the events, in today's format. A last line without its end was never confirmed."""
    content = path.read_bytes() if path.exists() else b""
    if not b'{"kind": "start"'.startswith(content[:16]):
        raise InputError(f"{path} is not from hsk label; name another --out")
    whole = content[: content.rfind(b"\n") + 1]
    try:
        lines = [json.loads(line) for line in whole.splitlines()]
        if (version := lines[0]["format"] if lines else FORMAT) > FORMAT:
            raise InputError(f"{path} was written by a later hsk-hf; upgrade hsk-hf")
        current = _from_format_1(lines, documents, path.parent) if version == 1 else lines
        events = _EVENTS.validate_python(current)
        if any(_FIELDS[event["kind"]] - event.keys() for event in events):
            raise ValueError
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged; restore it, or name another --out") from error
    if version == 1:
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.write(_lines(events))
            file.flush()
            os.fsync(file.fileno())
    elif whole != content:
        os.truncate(path, len(whole))
    return events


def append_events(path: Path, events: Sequence[Event]) -> None:
    """Write all of the events to the disk, or none."""
    lines = _lines(events)
    with explaining_failed_writes(path), path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while (written := file.tell() - size) < len(lines):
                file.write(lines[written:])
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # Half a line would spoil the next one.
            raise


def _lines(events: Sequence[Event]) -> bytes:
    # A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
    text = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)
    return text.encode(errors="backslashreplace")


# Format 1 names rows by their numbers, and holds only a SHA-256 of the JSON list of all texts.


def _from_format_1(old: list[dict], documents: Sequence[Document], folder: Path) -> list[Event]:
    """Return the same events under the same numbers, with texts in the place of row numbers."""
    labelling = [event for event in old if event["kind"] == "label"]
    texts = _original_texts(old[0]["texts"], documents, folder) if labelling else []
    events: list[Event] = [{"kind": "start", "format": FORMAT, "checksums": []}]
    saved = (folder / FILE).stat().st_mtime
    for event in old[1:]:
        new: Event = {"kind": event["kind"]}
        if "rows" in event:
            new["labels"] = [(texts[row], classes) for row, classes in event["rows"]]
            new["random"], new["time"] = event["random"], saved
        if "name" in event:
            new["name"] = event["name"]
        if "into" in event:
            new["into"] = event["into"]
        if target := event.get("class", event.get("event")):
            new["target"] = target
        events.append(new)
    if labelling:
        # Neither was recorded. The file's own labels, if it had any, are the first label event.
        first = events[old.index(labelling[0])]["labels"]
        names = [event["name"][0] if "name" in event else "" for event in old]
        given = [(text, [names[number] for number in classes]) for text, classes in first]
        events += [{"kind": "import", "given": given}, {"kind": "download"}]
    return events


def _original_texts(digest: str, documents: Sequence[Document], folder: Path) -> list[str]:
    """Return the texts that have the digest, in a file that may have been sorted or extended."""
    # Format 1 read a CSV of ours with the apostrophes that escape its formulas.
    for texts, is_escaped in itertools.product(_likely_orders(documents, folder), (False, True)):
        running = hashlib.sha256()
        for count, text in enumerate(texts, start=1):  # Rows may have been added at the end.
            item = json.dumps(escape_formula(text) if is_escaped else text)
            running.update(f"{', ' if count > 1 else '['}{item}".encode())
            (closed := running.copy()).update(b"]")
            if closed.hexdigest() == digest:
                return texts[:count]
    texts = [document.text for document in documents]
    items = [json.dumps(text).encode() for text in texts]
    added = ((at, at + size) for size in range(1, len(texts)) for at in range(len(texts) - size))
    tries = MAX_HASHED_BYTES // sum(len(item) + 100 for item in items)
    for start, stop in itertools.islice(added, tries):
        listed = b"[%s]" % b", ".join(items[:start] + items[stop:])
        if hashlib.sha256(listed).hexdigest() == digest:
            return texts[:start] + texts[stop:]
    raise InputError(
        f"an earlier hsk-hf saved the labels in {folder} by row number, and the rows have changed;"
        " run this once with the file as it was, or with a sheet downloaded from it, and the labels"
        " will follow their texts. For another job, name another --out"
    )


def _likely_orders(documents: Sequence[Document], folder: Path) -> Iterator[list[str]]:
    """Yield the texts as they stand, as the folder's report has them, and sorted by each column."""
    yield (texts := [document.text for document in documents])
    if (report := folder / "report.html").exists():
        lines = report.read_bytes().splitlines()  # Each row is a line that begins with its text.
        rows = (line[8:].decode() for line in lines if line.startswith(b'{"text":"'))
        yield [json.JSONDecoder().raw_decode(row)[0] for row in rows]
    yield texts[::-1]
    for column in documents[0].cells:
        cells = [str(document.cells.get(column)) for document in documents]
        for keys in (cells, [cell.zfill(20) for cell in cells]):  # As words, and as numbers.
            for descending in (False, True):
                order = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)
                yield [texts[row] for row in order]
