"""Classes that come from `hsk discover`: the first ones of a job, and the halves of one."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hsk_hf.apps.label.choices import MAX_NAME_LENGTH, Choices, Refusal
from hsk_hf.apps.label.journal import Event
from hsk_hf.errors import InputError
from hsk_hf.io.labels import Name

if TYPE_CHECKING:
    from hsk_hf.apps.discover import Discovery

# A class keeps its part of the first SAMPLE texts as examples, and a small class a few more.
SAMPLE, MIN_EXAMPLES = 400, 16
DESCRIBING_WORDS = 6


def first_classes(choices: Choices, texts: Mapping[int, str]) -> list[Event]:
    """Return the events that add the groups of these texts, or none if they are too few."""
    from hsk_hf.apps.discover import discover

    try:
        discovery = discover(list(texts.values()))
    except InputError:
        return []
    taken: set[str] = set()
    return [
        {
            "kind": "class",
            "name": _free_name(group["name"], group["words"], taken),
            "examples": _examples(choices, discovery, list(texts), group["name"]),
        }
        for group in discovery.groups
    ]


def halves_of(texts: Mapping[int, str]) -> "Discovery":
    """Divide a class's texts in two. It takes seconds, and reads no choices."""
    from hsk_hf.apps.discover import split_group

    try:
        halves = split_group(list(texts.values()))
    except InputError as error:
        raise Refusal("tooFewToSplit") from error
    if len(halves.groups) < 2:
        raise Refusal("tooFewToSplit")
    return halves


def split(choices: Choices, number: int, groups: list[int], halves: "Discovery", tab: str) -> int:
    """Make a new class of the half that has fewer of the class's labels, or else fewer rows.

    Its labelled rows lose their label and wait among the skipped, since a guess is no label.
    """
    state = choices.state
    number, half_of = state.current(number), dict(zip(groups, halves.labels, strict=True))
    labelled = [group for group in groups if number in state.labels.get(group, ())]
    kept, new = sorted(halves.groups, key=lambda x: -sum(half_of[y] == x["name"] for y in labelled))
    is_unnamed = number in state.unnamed
    taken = {name.label for x, name in state.classes.items() if x != number or not is_unnamed}
    name = _free_name(kept["name"], kept["words"], taken) if is_unnamed else state.classes[number]
    other = _free_name(new["name"], new["words"], taken | {state.classes[number].label})
    event: Event = {
        "kind": "split",
        "target": number,
        "kept_name": name,
        "kept": _examples(choices, halves, groups, kept["name"]),
        "name": choices.checked(other, None),
        "examples": _examples(choices, halves, groups, new["name"]),
        "labels": [(choices.text_of(x), []) for x in labelled if half_of[x] == new["name"]],
        "tab": tab,
    }
    return choices.append(event)


def _examples(choices: Choices, discovery: "Discovery", groups: list[int], name: str) -> list[int]:
    """Return the checksums of a sample of a group's texts, the most typical first."""
    members = [at for at, label in enumerate(discovery.labels) if label == name]
    sample = set(choices.order[:SAMPLE])
    count = max(sum(groups[at] in sample for at in members), MIN_EXAMPLES)
    typical = sorted(members[:count], key=lambda at: -discovery.fits[at])
    return [choices.checksums[groups[at]] for at in typical]


def _free_name(title: str, words: list[str], taken: set[str]) -> Name:
    """Return a valid name that is not in `taken`, and add it to them."""
    title = title.replace("|", " ")[: MAX_NAME_LENGTH - 4].strip()
    numbered = (f"{title} {count}" for count in itertools.count(2))
    taken.add(label := next(x for x in itertools.chain([title], numbered) if x not in taken))
    return Name(label, ", ".join(words[:DESCRIBING_WORDS]))
