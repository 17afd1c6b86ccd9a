"""The classes and labels that replaying a folder's events gives, and the acts that add events."""

import bisect
import contextlib
import hashlib
import itertools
import math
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
KEYS = "1234567890qwetyiopadfghjklzxcvbnm"  # S skips, U undoes, and R redoes.
OPEN_DRAWS = 2  # Random rows that tabs may still be showing, past which the sample goes on.


class Refusal(InputError):
    """An act that cannot be done. The message is a key of the page's wording."""


class State:
    """What a list of events leads to. A label belongs to a group: a text and all its copies.

    Attributes:
        labels: The classes of each labelled group, also of those that the file no longer has.
        first_labelled_by, labelled_by: The first and the last event that labelled each group.
        confirmed: The groups that were labelled a screenful at a time.
        kept: The groups that were last given the label that they already had.
        random: The groups that format 1 had drawn at random.
        numbers: The class that last had each name.
        examples: The checksums of texts that discovery put in a class. They are no labels.
        unnamed: The discovered classes that still have the name that we made up.
        made_at: How many groups had a label when each class was added, or last split.
        is_enough: Whether the page has advised to stop, with no class added since.
    """

    def __init__(self, events: Sequence[Event], groups: Mapping[str, int]) -> None:
        self.classes: dict[int, Name] = {}
        self.labels: dict[int, list[int]] = {}
        self.first_labelled_by: dict[int, int] = {}
        self.labelled_by: dict[int, int] = {}
        self.skipped: set[int] = set()
        self.confirmed: set[int] = set()
        self.kept: set[int] = set()
        self.random: set[int] = set()
        self.numbers: dict[str, int] = {}
        self.merged: dict[int, int] = {}
        self.keys: dict[int, str] = {}
        self.examples: dict[int, list[int]] = {}
        self.unnamed: set[int] = set()
        self.made_at: dict[int, int] = {}
        self.is_enough = False
        self.undone: set[int] = set()
        self._groups = groups
        for event in events:
            if event["kind"] == "undo":
                self.undone.add(event["target"])
            elif event["kind"] == "redo":
                self.undone.discard(event["target"])
        for number, event in enumerate(events):
            if number not in self.undone:
                with contextlib.suppress(Refusal):  # Its class was undone.
                    self.apply(number, event)
            elif event["kind"] in ("class", "split"):
                self._assign_key(number)  # So that no later class changes its key.

    def apply(self, number: int, event: Event) -> None:
        match event["kind"]:
            case "class":
                self._add_class(number, event)
            case "rename":
                self._name(target := self.current(event["target"]), event["name"])
                self.unnamed.discard(target)
            case "merge":
                old, new = self.current(event["target"]), self.current(event["into"])
                if old != new:
                    self.merged[old] = new
                    del self.classes[old]
                    self.labels = {group: self.distinct(x) for group, x in self.labels.items()}
                    if old in self.examples:
                        self.examples[new] = self.examples.get(new, []) + self.examples.pop(old)
            case "drop":
                del self.classes[target := self.current(event["target"])]
                self._take_away(target, list(self.labels))
            case "split":
                target = self.current(event["target"])
                self._add_class(number, event)
                self._name(target, event["kept_name"])
                self.examples[target], self.made_at[target] = event["kept"], len(self.labels)
                moved = [self._groups[text] for text, _ in event["labels"]]
                self.skipped.update(self._take_away(target, moved))
            case "label":
                labels = {self._groups[text]: self.distinct(x) for text, x in event["labels"]}
                labels.pop(BLANK, None)
                for group, classes in labels.items():
                    if classes or group not in self.labels or event.get("clears"):
                        self._label(number, group, classes)
                self.random.update(labels if event.get("random") else ())
                self.confirmed.update(labels if event.get("screenful") else ())
            case "enough":
                self.is_enough = True

    def current(self, number: int) -> int:
        """Return the class, or the one into which it was merged."""
        while number in self.merged:
            number = self.merged[number]
        if number not in self.classes:
            raise Refusal("noSuchClass")
        return number

    def distinct(self, classes: Sequence[int]) -> list[int]:
        return list(dict.fromkeys(map(self.current, classes)))

    def surviving(self, classes: Sequence[int]) -> list[int]:
        """Like `distinct`, but leave out the classes that are gone."""
        kept = []
        for number in classes:
            with contextlib.suppress(Refusal):
                kept.append(self.current(number))
        return list(dict.fromkeys(kept))

    def names_of(self, group: int) -> list[str]:
        return [self.classes[number].label for number in self.labels.get(group, ())]

    def _add_class(self, number: int, event: Event) -> None:
        self._name(number, event["name"])
        self._assign_key(number)
        self.made_at[number], self.is_enough = len(self.labels), False
        if "examples" in event:
            self.examples[number] = event["examples"]
            self.unnamed.add(number)

    def _name(self, number: int, name: tuple[str, str]) -> None:
        self.classes[number], self.numbers[name[0]] = Name(*name), number

    def _assign_key(self, number: int) -> None:
        """A key is used again only when no new one is left, since a tab may still offer it."""
        ever, now = set(self.keys.values()), set(map(self.keys.get, self.classes))
        free = (key for taken in (ever, now) for key in KEYS if key not in taken)
        self.keys[number] = next(free, "")

    def _label(self, event: int, group: int, classes: list[int]) -> None:
        self.labelled_by[group] = event
        (self.kept.add if self.labels.get(group) == classes else self.kept.discard)(group)
        if classes:
            self.labels[group] = classes
            self.first_labelled_by.setdefault(group, event)
            self.skipped.discard(group)
        else:
            self.labels.pop(group, None)
            self.skipped.add(group)

    def _take_away(self, number: int, groups: list[int]) -> list[int]:
        """Remove a class from these groups, and return those that it leaves without a label."""
        emptied = [group for group in groups if self.labels.get(group) == [number]]
        for group in emptied:
            del self.labels[group]
        for group in self.labels.keys() & groups:
            self.labels[group] = [other for other in self.labels[group] if other != number]
        return emptied


class Choices:
    """A folder's events and their state, for one file. Each act is on disk when it returns.

    Attributes:
        groups: The group of each text in the file or in an event.
        rows: The file's rows in each of its groups, counted from 0.
        order: The file's groups in the order in which a random draw of its rows meets them.
    """

    def __init__(self, folder: Path, documents: Sequence[Document]) -> None:
        self._path = folder / FILE
        self.texts = [document.text for document in documents]
        self.events = read_events(self._path, documents)
        self._earlier_runs = len(self.events)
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
        self.checksums = dict(zip(self.rows, checksums(map(self.text_of, self.rows)), strict=True))
        self._lots = {x: _lots(self.checksums[x], len(rows)) for x, rows in self.rows.items()}
        for group in self.state.random & self.rows.keys():
            self._lots[group][0] = -1
        self.order = sorted(self.rows, key=lambda group: self._lots[group][0])
        present = set(self.checksums.values())
        if not self.events:
            sample = sorted(present)[:SAMPLED_TEXTS]
            self.append({"kind": "start", "format": FORMAT, "checksums": sample})
        is_known = not present.isdisjoint(self.events[0]["checksums"])
        if self.state.labels and not (is_known or any(self.groups[x] in self.rows for x in stored)):
            raise InputError(f"{folder} holds the labels of other texts; name another --out")

    def text_of(self, group: int) -> str:
        return self.texts[self.rows[group][0]]

    def labels(self) -> dict[int, list[int]]:
        """Return the classes of the labelled groups that the file has."""
        return {group: x for group, x in self.state.labels.items() if group in self.rows}

    def is_open(self, group: int) -> bool:
        return group not in self.state.labels and group not in self.state.skipped

    def sample(self) -> dict[int, int]:
        """Return a random sample of the rows, as a count by group: the labelled start of `order`.

        A group counts however it came by its label. Random draws among the groups that are left
        would be too easy, since the hard ones are asked for first.
        """
        still_open = (at for at, group in enumerate(self.order) if self.is_open(group))
        end = next(itertools.islice(still_open, OPEN_DRAWS, None), None)
        limit = math.inf if end is None else self._lots[self.order[end]][0]
        drawn = (group for group in self.order[:end] if group in self.state.labels)
        return {group: bisect.bisect(self._lots[group], limit) for group in drawn}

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
        return self.append({"kind": "class", "name": self.checked(name, None), "tab": tab})

    def rename(self, number: int, name: Name, tab: str) -> int:
        number = self.state.current(number)
        description = name.description or self.state.classes[number].description
        name = self.checked(Name(name.label, description), number)
        return self.append({"kind": "rename", "target": number, "name": name, "tab": tab})

    def merge(self, number: int, into: int, tab: str) -> int:
        number, into = self.state.current(number), self.state.current(into)
        if number == into:
            raise Refusal("noSuchClass")
        return self.append({"kind": "merge", "target": number, "into": into, "tab": tab})

    def drop(self, number: int, tab: str) -> int:
        return self.append({"kind": "drop", "target": self.state.current(number), "tab": tab})

    def label(self, rows: Mapping[int, Sequence[int]], tab: str, screenful: bool = False) -> int:
        """Give each row's text its classes. One without any is skipped, and loses its label."""
        labels = [(self.texts[row], self.state.distinct(x)) for row, x in rows.items()]
        event: Event = {"kind": "label", "labels": labels, "time": time.time(), "tab": tab}
        if any(not classes and self.names_of(row) for row, classes in rows.items()):
            event["clears"] = True
        if screenful:
            event["screenful"] = True
        return self.append(event)

    def last_act(self, tab: str) -> int | None:
        """Return the event that a tab can undo next. A class that has rows stays."""
        state = self.state
        for number in reversed(range(len(self.events))):
            kind = self.events[number]["kind"]
            if not self._is_of(tab, number) or number in state.undone or kind in ("undo", "redo"):
                continue
            if kind not in ("class", "split"):
                return number
            in_use = set(state.merged.values()).union(*state.labels.values())
            if number in state.classes and number not in in_use:
                return number
        return None

    def last_undone(self, tab: str) -> int | None:
        """Return the event that a tab can redo next. After a new act there is none."""
        for number in reversed(range(len(self.events))):
            if self._is_of(tab, number):
                event = self.events[number]
                if event["kind"] not in ("undo", "redo"):
                    break
                if event["kind"] == "undo" and event["target"] in self.state.undone:
                    return event["target"]
        return None

    def undo(self, number: int, tab: str) -> None:
        self._toggle({"kind": "undo", "target": number, "tab": tab}, self.last_act(tab))

    def redo(self, number: int, tab: str) -> None:
        self._toggle({"kind": "redo", "target": number, "tab": tab}, self.last_undone(tab))

    def groups_of(self, event: int) -> list[int]:
        """Return the file's groups that an event labelled."""
        groups = (self.groups[text] for text, _ in self.events[event].get("labels", ()))
        return [group for group in groups if group in self.rows]

    def append(self, *events: Event) -> int:
        """Save and apply the events, and return the last one's number."""
        append_events(self._path, events)
        for event in events:
            self.events.append(event)
            self.state.apply(len(self.events) - 1, event)
        return len(self.events) - 1

    def checked(self, name: Name, renamed: int | None) -> Name:
        """Return the name, if a new class can have it, or the class `renamed`."""
        if renamed is None and len(self.state.classes) >= MAX_NAMES:
            raise Refusal("tooManyClasses")
        if not is_valid_name(name.label):
            raise Refusal("badName")
        others = (other for number, other in self.state.classes.items() if number != renamed)
        if any(other.label == name.label for other in others):
            raise Refusal("nameTaken")
        return name

    def _is_of(self, tab: str, number: int) -> bool:
        """The tabs of earlier runs are gone, so their acts belong to every tab."""
        owner = self.events[number].get("tab")
        return owner == tab or (owner is not None and number < self._earlier_runs)

    def _toggle(self, event: Event, allowed: int | None) -> None:
        if event["target"] != allowed:
            raise Refusal("cannotUndo")
        state = State([*self.events, event], self.groups)
        if len({name.label for name in state.classes.values()}) < len(state.classes):
            raise Refusal("nameNowTaken")
        self.append(event)
        self.state = state


def _lots(checksum: int, copies: int) -> list[int]:
    """Return a random number for each copy of a text, sorted. They are the same in any file."""
    digests = (hashlib.blake2b(b"%d %d" % (checksum, at), digest_size=8) for at in range(copies))
    return sorted(int.from_bytes(digest.digest()) for digest in digests)


def is_valid_name(label: str) -> bool:
    return 0 < len(label) <= MAX_NAME_LENGTH and "|" not in label
