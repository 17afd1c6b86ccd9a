"""Scores as text for a terminal."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

from hsk_hf.text.display import printable

SCORE_NAMES = {
    "accuracy": "accuracy {:.1%}",
    "micro_f1": "micro-F1 {:.1%}",
    "macro_f1": "macro-F1 {:.1%}",
    "pearson": "Pearson's r {:.3f}",
    "mae": "mean error {:.3g}",
    "ece": "calibration error {:.3f}",
}
MAX_CONFUSION_SHOWN = 30
SHOWN_SUSPECTS, SHOWN_GROUPS = 20, 50


def table(rows: Sequence[Sequence[Any]], numbers: bool = True) -> str:
    """With `numbers`, every column but the first is aligned on the right."""
    from rich.console import Console  # Most runs print no table.
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    for column in range(len(rows[0])):
        grid.add_column(justify="right" if numbers and column else "left", no_wrap=True)
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    Console(file=(buffer := io.StringIO()), width=10_000, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def named_score(name: str, value: float, interval: Sequence[float] | None = None) -> str:
    template = SCORE_NAMES[name]
    ends = " to ".join(map(template.rpartition(" ")[2].format, interval or ()))
    return template.format(value) + (f" (95% interval {ends})" if ends else "")


def headline(scores: dict[str, Any]) -> str:
    intervals = scores.get("interval", {})
    found = [named_score(k, scores[k], intervals.get(k)) for k in SCORE_NAMES if k in scores]
    target = "" if scores["target_ratio"] is None else f" (target {scores['target_ratio']:.2f})"
    ratio = f"phrase ratio {scores['phrase_ratio']:.2f}{target}"
    return ", ".join([f"rows {scores['rows']:,}", *found, ratio])


def labels(scores: dict[str, Any]) -> str:
    names = [f"{at} {name}" for at, name in enumerate(scores["labels"], start=1)]
    parts = [headline(scores)]
    if "per_class" in scores:
        classes = [
            [name, *(f"{row[key]:.1%}" for key in ("precision", "recall", "f1")), row["support"]]
            for name, row in zip(names, scores["per_class"].values(), strict=True)
        ]
        parts.append(table([["", "precision", "recall", "F1", "rows"], *classes]))
    if "confusion" in scores and len(names) <= MAX_CONFUSION_SHOWN:
        confusion = [[name, *row] for name, row in zip(names, scores["confusion"], strict=True)]
        parts.append(table([["true \\ predicted", *range(1, len(names) + 1)], *confusion]))
    return "\n\n".join(parts)


def comparison(found: dict[str, Any]) -> str:
    metric, first = found["metric"], found["models"][0]
    shown = {name: SCORE_NAMES[name].rpartition(" ") for name in SCORE_NAMES if name in first}
    rows = [
        [one["model"], *(form.format(one[name]) for name, (*_, form) in shown.items())]
        for one in found["models"]
    ]
    lines = [f"{first['rows']:,} rows", table([["", *(x[0] for x in shown.values())], *rows]), ""]
    for one in found["differences"]:
        form = "{:+.3f}" if metric == "pearson" else "{:+.1%}"
        gain, low, high = map(form.format, (one["gain"], *one["interval"]))
        verdict = "better" if one["interval"][0] > 0 else "worse" if one["interval"][1] < 0 else ""
        lines.append(
            f"{printable(one['model'])} against {printable(one['against'])}: {shown[metric][0]} "
            f"{gain} (95% interval {low} to {high}), {verdict or 'no clear difference'}"
        )
    return "\n".join(lines)


def phrases(scores: dict[str, Any]) -> str:
    rows = [
        [
            name.replace("_", " "),
            *(f"{row[key]:.1%}" for key in ("span_f1", "boundary_f1")),
            *(f"{row[key]:.2f}" for key in ("mcc", "ratio")),
        ]
        for name, row in {"model": scores, **scores["baselines"]}.items()
    ]
    gold = (
        f"{scores['sentences']:,} sentences, {scores['words']:,} words, "
        f"{scores['gold_phrases']:,} gold phrases (ratio {scores['gold_ratio']:.2f})"
    )
    if "uas" in scores:
        gold += f"; parser ({scores['scheme']}): UAS {scores['uas']:.1%}, LAS {scores['las']:.1%}"
    return f"{gold}\n\n" + table([["", "span F1", "boundary F1", "MCC", "ratio"], *rows])


def adaptation(report: dict[str, Any]) -> str:
    outcome = "adapted" if report["adapted"] else "the weights are unchanged"
    if "before" not in report:
        return f"Too few sentences to cross-validate; {outcome}."
    titles = {"span_f1": "span F1", "uas": "UAS", "las": "LAS"}
    rows = [[when, *(f"{x:.1%}" for x in report[when].values())] for when in ("before", "after")]
    heading = f"{report['sentences']:,} sentences, by cross-validation; {outcome}."
    return f"{heading}\n" + table([["", *map(titles.get, report["before"])], *rows])


def groups(found: list[dict[str, Any]]) -> str:
    lines = []
    for one in found:
        lines += [f"{one['name']} ({one['rows']:,} rows)", f"words: {', '.join(one['words'])}"]
        lines += [f"- {text[:100]}" for text in one["examples"]] + [""]
    return "\n".join(map(printable, lines[:-1]))


def counts(found: list[dict[str, Any]]) -> str:
    tables = []
    for name, own in itertools.groupby(found, lambda one: one["by"]):
        rows = [
            [x["group"], f"{x['matches']:,}", f"{x['words']:,}", f"{x['per_million']:,.0f}"]
            for x in own
        ]
        more = f"\nand {len(rows) - SHOWN_GROUPS:,} more; --counts with a sheet as --output has all"
        shown = table([[name, "matches", "words", "per million"], *rows[:SHOWN_GROUPS]])
        tables.append(shown + more * (len(rows) > SHOWN_GROUPS))
    return "\n\n".join(tables)


def structures(found: dict[str, Any]) -> str:
    lists = [(f"The commonest in {found['sentences']:,} sentences", found)]
    lists += [(f"Typical of {x['by']} = {x['name']}", x) for x in found.get("groups", ())]
    lists += [(f"What decides {one['label']}", one) for one in found.get("important", ())]
    parts = []
    for title, one in lists:
        rows = [
            [
                *(value for name, value in own.items() if name != "examples"),
                " | ".join(own["examples"]),
            ]
            for own in one["structures"]
        ]
        shown = table([list(one["structures"][0]), *rows], False) if rows else "None stands out."
        parts.append(f"{printable(title)} ({one['rows']:,} rows)\n{shown}")
    return "\n\n".join(parts)


def audit(found: dict[str, Any]) -> str:
    scores = [
        named_score(name, one["mean"], (one["low"], one["high"]))
        for name in SCORE_NAMES
        if (one := found.get(name))
    ]
    metric, suspects = found["metric"], found["suspects"]
    curve = [
        [f"{one['rows']:,} rows", named_score(metric, one[metric])]
        for one in found["learning_curve"]
    ]
    advice = "would probably help" if found["more_labels_help"] else "would help little"
    pairs = [[one["label"], one["mistaken_for"], one["rows"]] for one in found["confused"]]
    doubted = [
        [
            one["row"],
            _names(one["label"]),
            _names(one["suggested"]),
            f"{one['score']:.2f}",
            one["text"][:60],
        ]
        for one in suspects[:SHOWN_SUSPECTS]
    ]
    parts = [
        f"{found['rows']:,} rows, by cross-validation: {', '.join(scores)}",
        f"More labels {advice}. The linear heads alone reach:\n{table(curve)}",
        pairs and f"Most confused:\n{table([['label', 'mistaken for', 'rows'], *pairs], False)}",
        f"{len(suspects):,} rows may have a wrong label; --output FILE.xlsx lists them all.",
        doubted and table([["row", "label", "suggested", "score", "text"], *doubted], False),
        _groups("copies", found["duplicates"]),
        _groups("copies with different labels", found["conflicts"]),
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))


def _names(label: Any) -> str:
    return ("|".join(label) if isinstance(label, list | tuple) else str(label))[:40]


def _groups(name: str, groups: list[list[int]]) -> str:
    shown = "; ".join(", ".join(map(str, rows[:5])) for rows in groups[:5])
    return f"Groups of {name}: {len(groups):,}" + (f" (rows {shown})" if groups else "")
