"""The classes and labels that replaying a folder's events gives, and the acts that add events."""

import contextlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from hsk_hf.apps.label.journal import FILE, FORMAT, Event, append_events, read_events
from hsk_hf.errors import InputError
from hsk_hf.io.labels import MAX_NAMES, Name
from hsk_hf.text.document import Document
from hsk_hf.text.words import checksums, copy_groups

MAX_NAME_LENGTH = 60
SAMPLED_TEXTS = 100
BLANK = 0  # The group of the rows without text, which are never shown or labelled.


class Refusal(InputError):
    """An act that cannot be done. The message is a key of the page's wording."""


class State:
    """What a list of events leads to. A label belongs to a group: a text and all its copies.

    Attributes:
        labels: The classes of each labelled group, also of those that the file no longer has.
        labelled_by: The number of the event that gave each group its classes.
        random: The groups that were shown at random, and so can judge the model.
        numbers: The class that last had each name.
    """

    def __init__(self, events: Sequence[Event], groups: Mapping[str, int]) -> None:
        self.classes: dict[int, Name] = {}
        self.labels: dict[int, list[int]] = {}
        self.labelled_by: dict[int, int] = {}
        self.skipped: set[int] = set()
        self.random: set[int] = set()
        self.numbers: dict[str, int] = {}
        self.merged: dict[int, int] = {}
        self.undone = {event["target"] for event in events if event["kind"] == "undo"}
        self._groups = groups
        for number, event in enumerate(events):
            if number not in self.undone:
                with contextlib.suppress(Refusal):  # Its class was undone.
                    self.apply(number, event)

    def apply(self, number: int, event: Event) -> None:
        match event["kind"]:
            case "class" | "rename":
                target = self.current(event["target"]) if "target" in event else number
                self.classes[target] = name = Name(*event["name"])
                self.numbers[name.label] = target
            case "merge":
                old, new = self.current(event["target"]), self.current(event["into"])
                if old != new:
                    self.merged[old] = new
                    del self.classes[old]
                    self.labels = {group: self.distinct(x) for group, x in self.labels.items()}
            case "label":
                for text, classes in event["labels"]:
                    if (group := self._groups[text]) == BLANK:
                        continue
                    if classes:
                        self.labels[group] = self.distinct(classes)
                        self.labelled_by[group] = number
                    else:
                        self.skipped.add(group)
                    if event["random"]:
                        self.random.add(group)

    def current(self, number: int) -> int:
        """Return the class, or the one into which it was merged."""
        while number in self.merged:
            number = self.merged[number]
        if number not in self.classes:
            raise Refusal("noSuchClass")
        return number

    def distinct(self, classes: Sequence[int]) -> list[int]:
        return list(dict.fromkeys(map(self.current, classes)))

    def names_of(self, group: int) -> list[str]:
        return [self.classes[number].label for number in self.labels.get(group, ())]


class Choices:
    """A folder's events and their state, for one file. Each act is on disk when it returns.

    Attributes:
        groups: The group of each text in the file or in an event.
        rows: The file's rows in each of its groups, counted from 0.
    """

    def __init__(self, folder: Path, documents: Sequence[Document]) -> None:
        self._path = folder / FILE
        self.texts = [document.text for document in documents]
        self.events = read_events(self._path, documents)
        stored = [
            text
            for event in self.events
            for text, _ in [*event.get("labels", ()), *event.get("given", ())]
        ]
        # Events hold whole texts, so that a later release may tell copies in another way.
        texts = list(dict.fromkeys(["", *self.texts, *stored]))
        self.groups = dict(zip(texts, copy_groups(texts), strict=True))
        self.state = State(self.events, self.groups)
        self.rows: dict[int, list[int]] = {}
        for row, text in enumerate(self.texts):
            if self.groups[text] != BLANK:
                self.rows.setdefault(self.groups[text], []).append(row)
        if not self.events:
            sample = sorted(set(checksums(self._first_texts())))[:SAMPLED_TEXTS]
            self.append({"kind": "start", "format": FORMAT, "checksums": sample})
        elif self.state.labels and not any(self.groups[text] in self.rows for text in stored):
            sample = self.events[0].get("checksums", [])
            if set(sample).isdisjoint(checksums(self._first_texts())):
                raise InputError(f"{folder} holds the labels of other texts; name another --out")

    def _first_texts(self) -> list[str]:
        return [self.texts[rows[0]] for rows in self.rows.values()]

    def labels(self) -> dict[int, list[int]]:
        """Return the classes of the labelled groups that the file has."""
        return {group: x for group, x in self.state.labels.items() if group in self.rows}

    def counts(self) -> Counter[int]:
        """Return the number of rows in each class."""
        counts: Counter[int] = Counter()
        for group, classes in self.labels().items():
            for number in classes:
                counts[number] += len(self.rows[group])
        return counts

    def names_of(self, row: int) -> list[str]:
        return self.state.names_of(self.groups[self.texts[row]])

    def add_class(self, name: Name, tab: str) -> int:
        if len(self.state.classes) >= MAX_NAMES:
            raise Refusal("tooManyClasses")
        return self.append({"kind": "class", "name": self._checked(name, None), "tab": tab})

    def rename(self, number: int, name: Name, tab: str) -> int:
        number = self.state.current(number)
        description = name.description or self.state.classes[number].description
        name = self._checked(Name(name.label, description), number)
        return self.append({"kind": "rename", "target": number, "name": name, "tab": tab})

    def merge(self, number: int, into: int, tab: str) -> int:
        if self.state.current(number) == self.state.current(into):
            raise Refusal("noSuchClass")
        return self.append({"kind": "merge", "target": number, "into": into, "tab": tab})

    def label(self, row: int, classes: list[int], tab: str, is_random: bool = False) -> int:
        """Label a row's text, or skip it if `classes` is empty."""
        labels, now = [(self.texts[row], self.state.distinct(classes))], time.time()
        return self.append(
            {"kind": "label", "labels": labels, "random": is_random, "time": now, "tab": tab}
        )

    def last_act(self, tab: str) -> int | None:
        """Return the event that a tab can undo next. A class that has rows stays."""
        state = self.state
        for number in reversed(range(len(self.events))):
            if self.events[number].get("tab") == tab and number not in state.undone:
                if self.events[number]["kind"] != "class":
                    return number
                in_use = set(state.merged.values()).union(*state.labels.values())
                if number in state.classes and number not in in_use:
                    return number
        return None

    def undo(self, number: int, tab: str) -> int | None:
        """Undo a tab's last act, and return the row that it labelled, if any."""
        if number != self.last_act(tab):
            raise Refusal("cannotUndo")
        self.append({"kind": "undo", "target": number})
        groups = (self.groups[text] for text, _ in self.events[number].get("labels", ()))
        return next((self.rows[group][0] for group in groups if group in self.rows), None)

    def append(self, *events: Event) -> int:
        """Save and apply the events, and return the last one's number."""
        append_events(self._path, events)
        for event in events:
            self.events.append(event)
            if event["kind"] == "undo":
                self.state = State(self.events, self.groups)
            else:
                self.state.apply(len(self.events) - 1, event)
        return len(self.events) - 1

    def _checked(self, name: Name, renamed: int | None) -> Name:
        if not is_valid_name(name.label):
            raise Refusal("badName")
        others = (other for number, other in self.state.classes.items() if number != renamed)
        if any(other.label == name.label for other in others):
            raise Refusal("nameTaken")
        return name


def is_valid_name(label: str) -> bool:
    return 0 < len(label) <= MAX_NAME_LENGTH and "|" not in label
