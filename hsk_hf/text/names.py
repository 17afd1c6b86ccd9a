"""Classes that a user names, each with a few words that describe it: `배송: 택배, 늦다`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.text.display import label_name

MAX_NAMES = 100
_IN_KOREAN = {"positive": "긍정", "negative": "부정", "neutral": "중립"}


class Name(NamedTuple):
    label: str
    description: str = ""

    @classmethod
    def of(cls, written: str) -> "Name":
        """Read `NAME` or `NAME: WORDS`. The colon of a time or a ratio, as in 10:30, is text."""
        label, *description = re.split(r"=|(?<!\d)[:：]|[:：](?!\d)", written, maxsplit=1)
        if not label.strip():
            raise InputError(f"the name {written!r:.40} is blank; write NAME or NAME: WORDS")
        return cls(label_name(label), "".join(description).strip())

    @property
    def words(self) -> str:
        """The label and its description, as the words that are embedded."""
        label = _IN_KOREAN.get(self.label.lower(), self.label)
        return " ".join(re.findall(r"[^\W_]+", f"{label} {self.description}"))

    @property
    def is_korean(self) -> bool:
        return bool(re.search("[가-힣]", self.words))


def read_names(written: Sequence[str]) -> list[Name]:
    """Read the values of `--name`, which must differ."""
    names = list(map(Name.of, written))
    labels = [name.label for name in names]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"the name {twice[0]} is given twice")
    if len(names) > MAX_NAMES:
        raise InputError(f"there are {len(names)} names; the limit is {MAX_NAMES}")
    return names
