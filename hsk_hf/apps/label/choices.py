"""A user's choices, as a file that only grows. The labels are what replaying it gives."""

import contextlib
import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.writing import explaining_failed_writes
from hsk_hf.text.names import MAX_NAMES, Name

FILE, FORMAT = "choices.jsonl", 1
MAX_NAME_LENGTH = 60


class Refusal(InputError):
    """Its message is a key of the page's wording."""


class Choices:
    """A class is known by the number of the event that added it, so that renaming changes no row.

    Attributes:
        labels: The classes of each labelled row, which counts from 0.
        random_rows: Those that were shown at random, and so can judge the model.
    """

    def __init__(self, folder: Path, texts: list[str]) -> None:
        self._path = folder / FILE
        self._events: list[dict[str, Any]] = []
        digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()
        if self._path.exists():
            self._events = self._read()
        self._replay()
        if not self._events:
            self._append({"kind": "start", "format": FORMAT, "texts": digest})
        if self._events[0].get("format", FORMAT + 1) > FORMAT:
            raise InputError(f"{self._path} was written by a later hsk-hf; upgrade hsk-hf")
        if self._events[0].get("texts") != digest:
            raise InputError(f"{folder} holds the labels of other texts; name another --out")

    def __len__(self) -> int:
        return len(self._events)

    def counts(self) -> Counter[int]:
        return Counter(one for classes in self.labels.values() for one in classes)

    def names_of(self, row: int) -> list[str]:
        return [self.classes[one].label for one in self.labels.get(row, ())]

    def begin(self, names: list[Name], given: list[list[str]]) -> None:
        """Add those of the classes that it never had, and the labels that the rows came with."""
        known = {event["name"][0] for event in self._events if "name" in event}
        wanted = {x: Name(x) for own in given for x in own} | {name.label: name for name in names}
        if len(wanted) > MAX_NAMES:
            raise InputError(f"the file has {len(wanted):,} labels; the limit is {MAX_NAMES}")
        if bad := [label for label in wanted if len(label) > MAX_NAME_LENGTH or "|" in label]:
            raise InputError(f"the name {bad[0]!r:.70} is too long, or holds a |")
        numbers = {x: self.add_class(name) for x, name in wanted.items() if x not in known}
        if rows := {row: [numbers[x] for x in own] for row, own in enumerate(given) if own}:
            self.label(rows)

    def add_class(self, name: Name) -> int:
        if len(self.classes) >= MAX_NAMES:
            raise Refusal("tooManyClasses")
        return self._append({"kind": "class", "name": self._checked(name, None)})

    def rename(self, number: int, name: Name) -> int:
        number = self._current(number)
        name = name._replace(description=name.description or self.classes[number].description)
        return self._append(
            {"kind": "rename", "class": number, "name": self._checked(name, number)}
        )

    def merge(self, number: int, into: int) -> int:
        if self._current(number) == self._current(into):
            raise Refusal("noSuchClass")
        return self._append({"kind": "merge", "class": number, "into": into})

    def label(self, rows: dict[int, list[int]], is_random: bool = False) -> int:
        """A row without classes is skipped."""
        pairs = [[row, [self._current(one) for one in classes]] for row, classes in rows.items()]
        return self._append({"kind": "label", "rows": pairs, "random": is_random})

    def undo(self, event: int) -> int | None:
        """Return the row that the event labelled, if any. A class that has rows stays."""
        if not 0 < event < len(self._events) or self._events[event]["kind"] == "undo":
            raise Refusal("notSaved")
        if not (self._events[event]["kind"] == "class" and self._is_used(event)):
            self._append({"kind": "undo", "event": event})
        return next((row for row, _ in self._events[event].get("rows", ())), None)

    def _is_used(self, number: int) -> bool:
        return bool(self.counts()[self._current(number)]) or number in self._merged.values()

    def _current(self, number: int) -> int:
        """Another tab may have merged the class."""
        while number in self._merged:
            number = self._merged[number]
        if number not in self.classes:
            raise Refusal("noSuchClass")
        return number

    def _checked(self, name: Name, own: int | None) -> Name:
        if not 0 < len(name.label) <= MAX_NAME_LENGTH or "|" in name.label:
            raise Refusal("badName")
        if any(one.label == name.label for number, one in self.classes.items() if number != own):
            raise Refusal("nameTaken")
        return name

    def _read(self) -> list[dict[str, Any]]:
        """A last line without its end was never confirmed, and is dropped."""
        content = self._path.read_bytes()
        whole = content[: content.rfind(b"\n") + 1]
        try:
            events = [dict(json.loads(line)) for line in whole.splitlines()]
        except (ValueError, TypeError) as error:
            raise InputError(f"{self._path} is damaged, or not from hsk label: {error}") from error
        if (
            events[0].get("kind") != "start"
            if events
            else not b'{"kind": "start"'.startswith(content[:16])
        ):
            raise InputError(f"{self._path} is not from hsk label; name another --out")
        os.truncate(self._path, len(whole))
        return events

    def _append(self, event: dict[str, Any]) -> int:
        line = json.dumps(event).encode() + b"\n"
        with explaining_failed_writes(self._path), self._path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while (written := file.tell() - size) < len(line):
                    file.write(line[written:])
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)  # Half a line would spoil the next one.
                raise
        self._events.append(event)
        if event["kind"] == "undo":
            self._replay()
        else:
            self._apply(len(self) - 1, event)
        return len(self) - 1

    def _replay(self) -> None:
        self.classes: dict[int, Name] = {}
        self.labels: dict[int, list[int]] = {}
        self.skipped: set[int] = set()
        self.random_rows: set[int] = set()
        self._merged: dict[int, int] = {}
        undone = {event["event"] for event in self._events if event["kind"] == "undo"}
        for number, event in enumerate(self._events):
            if number not in undone:
                with contextlib.suppress(Refusal):  # Its class was undone.
                    self._apply(number, event)

    def _apply(self, number: int, event: dict[str, Any]) -> None:
        match event["kind"]:
            case "class":
                self.classes[number] = Name(*event["name"])
            case "rename":
                self.classes[self._current(event["class"])] = Name(*event["name"])
            case "merge":
                old, new = self._current(event["class"]), self._current(event["into"])
                if old != new:
                    self._merged[old] = new
                    del self.classes[old]
                    self.labels = {row: self._distinct(own) for row, own in self.labels.items()}
            case "label":
                for row, classes in event["rows"]:
                    if classes:
                        self.labels[row] = self._distinct(classes)
                    else:
                        self.skipped.add(row)
                    self.random_rows.update([row] * event["random"])

    def _distinct(self, classes: list[int]) -> list[int]:
        return list(dict.fromkeys(map(self._current, classes)))
