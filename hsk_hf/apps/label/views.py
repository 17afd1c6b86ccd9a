"""What the page shows: the job's progress, the row to label, and the list of all rows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from propcache import cached_property

from hsk_hf.apps.label.choices import Choices
from hsk_hf.apps.label.score import MIN_LABELS, point_sizes
from hsk_hf.apps.label.session import Session
from hsk_hf.text.markup import plain_text

SCREENFUL = 20
FEW_LABELS = 10  # Of a class, too few for it to be learned well.

Json = dict[str, object]
Filter = Literal["all", "labelled", "unlabelled", "skipped", "doubted", "sure"]


class Views:
    """Turns a session into JSON. Rows count from 1, and copies appear once, as their first row."""

    def __init__(self, session: Session) -> None:
        self._session, self._choices = session, session.choices

    def progress(self, tab: str) -> Json:
        session, choices, state = self._session, self._choices, self._choices.state
        findings, labels, counts = session.findings, choices.labels(), choices.counts()
        classes = [
            {
                "id": number,
                "name": name.label,
                "words": name.description,
                "key": state.keys[number],
                "is_unnamed": number in state.unnamed,
                "rows": counts[number],
                "size": round(findings.sizes.get(number, 0)) if findings else None,
                "examples": findings.examples.get(number, []) if findings else [],
            }
            for number, name in state.classes.items()
        ]
        skipped = len(state.skipped & choices.rows.keys())
        remaining = len(choices.rows) - len(labels) - skipped
        score = findings and findings.score
        advice = "enough" if state.is_enough and score else "goOn" if score else "noScore"
        effort = len(labels.keys() - state.confirmed)
        texts = Counter(number for row in labels.values() for number in row)
        return {
            "classes": classes,
            "rows": len(choices.texts),
            "labelled": sum(len(choices.rows[group]) for group in labels),
            "remaining": remaining,
            "waiting": {"skipped": skipped, "doubted": len(self._doubted()), "sure": self._sure()},
            "score": score,
            "curve": session.curve if score else [],
            "advice": advice if remaining else "allDone",
            "next_advice": max(point_sizes(effort)[-1], MIN_LABELS) - effort,
            "rare": [x.label for n, x in state.classes.items() if texts[n] < FEW_LABELS],
            "drops_labels": findings is not None and _drops_labels(findings.fit.targets, labels),
            "model": {"stage": session.stage, "error": session.error},
            "undo": self._act(choices.last_act(tab)),
            "redo": self._act(choices.last_undone(tab)),
        }

    def row(self, group: int | None) -> Json | None:
        """Return a row to label, with the model's guess and its evidence."""
        if group is None:
            return None
        guess, evidence = self._session.explain(group)
        return self._listed(group) | {"guess": guess, "evidence": evidence}

    def listing(self, show: Filter, search: str, number: int | None, page: int) -> Json:
        """Return a screenful of the rows that pass the filter, hold the words and have the class.

        An unlabelled row has the class that the model guesses. A number also finds its row.
        """
        choices, groups = self._choices, self._filtered(show)
        if words := list(map(_folded, search.split())):
            row = int(search) - 1 if search.strip().isdecimal() else -1
            named = choices.groups[choices.texts[row]] if 0 <= row < len(choices.texts) else None
            texts = self._folded_texts
            groups = [x for x in groups if x == named or all(word in texts[x] for word in words)]
            groups.sort(key=lambda group: group != named)
        if number is not None:
            labels = choices.state.labels
            groups = [x for x in groups if number in (labels.get(x) or self._session.guess(x))]
        page = min(page, max(len(groups) - 1, 0) // SCREENFUL)
        first, findings = page * SCREENFUL, self._session.findings
        return {
            "total": len(groups),
            "page": page,
            "first": first + 1,
            "unguessed": len(choices.rows) - len(findings.fit.guesses) if findings else 0,
            "rows": self.rows(groups[first : first + SCREENFUL]),
        }

    def rows(self, groups: Iterable[int]) -> list[Json]:
        return list(map(self._listed, groups))

    def _listed(self, group: int) -> Json:
        choices = self._choices
        return {
            "number": choices.rows[group][0] + 1,
            "copies": len(choices.rows[group]),
            "text": plain_text(choices.text_of(group)),
            "classes": choices.state.labels.get(group, []),
            "is_skipped": group in choices.state.skipped,
            "guess": self._session.guess(group),
        }

    def _filtered(self, show: Filter) -> list[int]:
        choices, state, findings = self._choices, self._choices.state, self._session.findings
        match show:
            case "labelled":
                return sorted(choices.labels(), key=lambda group: -state.labelled_by[group])
            case "unlabelled":
                return [group for group in choices.rows if group not in state.labels]
            case "skipped":
                return [group for group in choices.rows if group in state.skipped]
            case "doubted":
                return self._doubted()
            case "sure":
                # A screenful of one class is quick to read. That with the fewest labels leads.
                counts, guesses = choices.counts(), findings.fit.guesses if findings else {}
                sure = filter(choices.is_open, findings.sure if findings else ())
                return sorted(sure, key=lambda x: (counts[guesses[x][0]], guesses[x]))
        return list(choices.rows)

    def _doubted(self) -> list[int]:
        """Leave out the labels that have been kept, or changed since the fit."""
        state, findings = self._choices.state, self._session.findings
        doubted = {x: findings.fit.lesson.labels[x] for x in findings.doubted} if findings else {}
        return [x for x in doubted if state.labels.get(x) == doubted[x] and x not in state.kept]

    def _sure(self) -> int:
        findings = self._session.findings
        return sum(map(self._choices.is_open, findings.sure)) if findings else 0

    def _act(self, number: int | None) -> Json | None:
        """Describe an event, so that the page can say what Undo or Redo would do."""
        if number is None:
            return None
        choices, event = self._choices, self._choices.events[number]
        labels = event.get("labels", [])
        named = [event.get("target"), event.get("into"), *(labels[0][1] if labels else ())]
        names = [_name_at(choices, x, number) for x in named if x is not None]
        return {
            "event": number,
            "kind": event["kind"],
            "names": [*names, *event.get("name", ())[:1]],
            "rows": [choices.rows[group][0] + 1 for group in choices.groups_of(number)],
            "text": plain_text(labels[0][0])[:40] if labels else "",
        }

    @cached_property
    def _folded_texts(self) -> dict[int, str]:
        return {x: _folded(plain_text(self._choices.text_of(x))) for x in self._choices.rows}


def _name_at(choices: Choices, number: int, before: int) -> str:
    """Return the name that a class had before an event."""
    for at in reversed(range(number + 1, before)):
        event = choices.events[at]
        name = event.get("kept_name", event.get("name"))
        if name and event.get("target") == number and at not in choices.state.undone:
            return name[0]
    return choices.events[number]["name"][0]


def _drops_labels(targets: dict[int, tuple[int, ...]], labels: dict[int, list[int]]) -> bool:
    """Return whether some rows have several labels, of which the model learns only the first."""
    is_multi = any(len(classes) > 1 for classes in targets.values())
    return not is_multi and any(len(classes) > 1 for classes in labels.values())


def _folded(text: str) -> str:
    """Spaces do not count, since Korean writers place them freely."""
    return "".join(unicodedata.normalize("NFC", text).casefold().split())
