"""Tell the guesses in our own outputs from the labels that a person gave.

Every output has its guess in `label`, and the columns after it say what the guess was: the
class's probability, or else a copy in `hsk_guess`. So a cell that differs has been corrected. An
output that goes through another command keeps its order, with prefixes before the names that are
taken, so each `label` or `input_label` owns the columns up to the next one.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hsk_hf.io.table import UNSEEN, Cells, is_blank, unescape_formula
from hsk_hf.text.display import label_name

GUESS, CHECKED = "hsk_guess", "hsk_checked"
YES = {"1", "1.0", "true", "yes", "y", "o", "○", "예", "네", "是"}
NO = {"0", "0.0", "false", "no", "아니오", "아니요", "아님", "틀림", *"nxｘ×✕✗✘❌ㄴ否错"}
_UNCHECKED = {"", "-", "?", 0, *NO}

# Three of these after a label make it a prediction. A user's own table may well have one or two.
_PREDICTION = {
    *("score", "scores", "value", "unsure"),
    *("top_phrase", "phrases", "importance", "evidence"),
}
_OURS = {*_PREDICTION, "labels", "unsure_reason", "fit", "guess", "checked"}
_PREFIXES = re.compile("^(?:input_|hsk_)+")
_CLASS_SCORE = re.compile(r"(?:score_|scores\.)(.+)", re.DOTALL)


class GuessColumn(NamedTuple):
    """A column in which we wrote guesses, with the columns that we wrote after it."""

    name: str
    fields: dict[str, str]  # From what a column holds, such as "score", to its heading.
    class_scores: dict[str, str]  # From each class to the heading of its probability.

    @property
    def headings(self) -> set[str]:
        return {self.name, *self.fields.values(), *self.class_scores.values()}

    def classes(self, rows: Iterable[Cells]) -> set[str]:
        """Return the names of the classes that the column is seen to use."""
        return {*self.class_scores, *(label_name(row.get(self.name)) for row in rows)}

    def label(self, row: Cells) -> Any:
        """Return the label that a person typed or confirmed in this row, or else `UNSEEN`."""
        cell = row.get(self.name)
        cells = {field: row.get(heading) for field, heading in self.fields.items()}
        is_checked = _key(cells.get("checked")) not in _UNCHECKED
        if "labels" in cells:  # Of a multi-label model, whose `label` is only the likeliest.
            if "guess" in cells and _key(cells["labels"]) != _key(cells["guess"]):
                return cells["labels"]
            if is_checked and not self._differs_from_best(cell, row):
                return cells["labels"]
        elif "guess" in cells:
            return cell if is_checked or _key(cell) != _key(cells["guess"]) else UNSEEN
        return cell if is_checked or self._differs_from_best(cell, row) else UNSEEN

    def _differs_from_best(self, cell: object, row: Cells) -> bool:
        """Return False also where the row does not say what the guess was."""
        score, value, scores = (
            row.get(self.fields.get(field, "")) for field in ("score", "value", "scores")
        )
        if is_blank(score):  # A row without any figure was never predicted.
            has_figures = not self.fields.keys().isdisjoint({"score", "value", "scores"})
            return has_figures and is_blank(value) and not is_blank(cell)
        if not isinstance(scores, dict):
            scores = {name: row.get(heading) for name, heading in self.class_scores.items()}
        best = {_key(name) for name, chance in scores.items() if chance == score}
        return bool(best) and not is_blank(cell) and _key(cell) not in best


def guess_columns(columns: Sequence[str], head: Sequence[Cells]) -> list[GuessColumn]:
    """Return the columns of guesses among a table's `columns`. `head` is its first rows."""
    starts = [at for at, name in enumerate(columns) if re.fullmatch("(input_)*label", str(name))]
    guesses = []
    for start, end in zip(starts, [*starts[1:], len(columns)], strict=False):
        column = GuessColumn(columns[start], {}, {})
        for heading in columns[start + 1 : end]:
            field = _PREFIXES.sub("", heading)
            if match := _CLASS_SCORE.fullmatch(field):
                column.class_scores.setdefault(match[1], heading)
            elif field in _OURS and (field not in ("guess", "checked") or "hsk_" in heading):
                column.fields.setdefault(field, heading)
        signs = len(_PREDICTION & column.fields.keys()) + bool(column.class_scores)
        if "guess" in column.fields or signs >= 3 or _has_no_record(columns, start, head):
            guesses.append(column)
    if guesses and CHECKED in columns[: starts[0]]:  # The user put it before the label.
        guesses[0].fields.setdefault("checked", CHECKED)
    names = [column.name for column in guesses]
    if names and "label" not in names and "label" in columns[: columns.index(names[-1])]:
        # Ours was moved in front of the user's own, which now stands before our other columns.
        guesses[-1] = guesses[-1]._replace(name="label")
    return guesses


def _has_no_record(columns: Sequence[str], at: int, head: Sequence[Cells]) -> bool:
    """Recognise CoNLL-U, and the sheets of `suggest` and `discover` from before `hsk_guess`."""
    following = _PREFIXES.sub("", columns[at + 1]) if at + 1 < len(columns) else None
    if following == "evidence":
        return "row" in columns[:at] or "sent_id" in columns[:at]
    if following != "fit" or not at or _PREFIXES.sub("", columns[at - 1]) != "text":
        return False
    fits = {_key(row.get(columns[at + 1])) for row in head} - {"", 0, 1}
    return bool(fits) and all(isinstance(fit, float) and 0 < fit < 1 for fit in fits)


def user_columns(columns: Sequence[str], guesses: Sequence[GuessColumn]) -> dict[str, str]:
    """Map the headings of the user's own columns to the names that they had in the input."""
    ours = {heading for column in guesses for heading in column.headings}
    return {
        heading: re.sub("^(?:input_)+", "", heading) if guesses else heading
        for heading in columns
        if heading not in ours
    }


def _key(cell: object) -> str | float:
    """Return what a cell keeps when Excel or pandas saves it again, as `001` becomes 1.0."""
    name = "" if is_blank(cell) else unescape_formula(label_name(cell)).casefold()
    return float(name) if re.fullmatch(r"[-+]?\d+(\.\d*)?", name) else name
