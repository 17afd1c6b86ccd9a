"""The tasks of a Label Studio export: whose answer counts, and which field holds the text."""

from typing import TypeGuard

from hsk_hf.io.headings import RATINGS, fold, match_column, usual_label_column
from hsk_hf.io.table import UNSEEN, Cells
from hsk_hf.io.writers.tables import out_of_the_way


def is_task(item: object) -> TypeGuard[Cells]:
    return (
        isinstance(item, dict)
        and isinstance(item.get("data"), dict)
        and any(isinstance(item.get(key), list) for key in ("annotations", "predictions"))
    )


def annotated(task: Cells) -> list[Cells] | None:
    """Return the results of the ground truth, or else of the last annotation, if there is one."""
    kept = [item for item in _objects(task.get("annotations")) if not item.get("was_cancelled")]
    return _last_results([item for item in kept if item.get("ground_truth")] or kept)


def predicted(task: Cells) -> list[Cells] | None:
    """Return the results of the last prediction. An export may give only ids, which hold none."""
    return _last_results(_objects(task.get("predictions")))


def text_key(task: Cells, results: list[Cells]) -> str | None:
    """Return the key of the task's data that `results` are about.

    An export names the labelling page's tag, not the key, and the two need not be alike. A region
    quotes its text, which rules out the other keys.
    """
    quotes = [result["value"]["text"] for result in results if _is_region(result)]
    keys = [
        key
        for key, value in task["data"].items()
        if isinstance(value, str) and all(quote.strip() in value for quote in quotes[:1])
    ] or [key for key, value in task["data"].items() if isinstance(value, str)]
    for result in results:
        if isinstance(result.get("to_name"), str) and result["to_name"] in keys:
            return result["to_name"]
    at = 0 if len(keys) == 1 else match_column(keys, "text", None)
    return None if at is None else keys[at]


def labelled_row(task: Cells) -> Cells:
    """Return the task's data, with `text`, and with the `label` that a person chose, if one did.

    A prediction is no label: a model would learn its own mistakes from it.
    """
    results, row = annotated(task), dict(task["data"])
    if (key := text_key(task, results or [])) not in (None, "text") and "text" not in row:
        row["text"] = row.pop(key)
    label = None
    for value in (result["value"] for result in results or ()):
        if isinstance(choices := value.get("choices"), list) and label is None:
            label = choices[0] if len(choices) == 1 else choices
        elif label is None:
            label = value.get("rating", value.get("number"))
    if results is None:  # It keeps the label that it was imported with.
        column = usual_label_column({key: key for key in row if fold(key) not in RATINGS})
        return row | {"label": UNSEEN if column is None else row[column]}
    return out_of_the_way(row, {"label"}) | {"label": label}


def _is_region(result: Cells) -> bool:
    return result.get("type") == "labels" and isinstance(result["value"].get("text"), str)


def _last_results(versions: list[Cells]) -> list[Cells] | None:
    if not versions:
        return None
    results = _objects(versions[-1].get("result"))
    return [item for item in results if isinstance(item.get("value"), dict)]  # Not relations.


def _objects(items: object) -> list[Cells]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
