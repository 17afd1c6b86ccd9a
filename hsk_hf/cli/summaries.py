"""Scores as text for a terminal."""

import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hsk_hf.text.display import printable
from hsk_hf.text.markup import plain_text

SCORE_NAMES = {
    "accuracy": "accuracy {:.1%}",
    "micro_f1": "micro-F1 {:.1%}",
    "macro_f1": "macro-F1 {:.1%}",
    "pearson": "Pearson's r {:.3f}",
    "mae": "mean error {:.3g}",
    "ece": "calibration error {:.3f}",
}
MAX_CONFUSION_SHOWN = 30
SHOWN_SUSPECTS, SHOWN_GROUPS, SHOWN_COLLOCATES = 20, 50, 10


def table(rows: Sequence[Sequence[object]], numbers: bool = True) -> str:
    """Return rows as aligned text. With `numbers`, all columns but the first align right."""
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
    """Return a score with its name, as in `accuracy 91.2%`."""
    template = SCORE_NAMES[name]
    ends = " to ".join(map(template.rpartition(" ")[2].format, interval or ()))
    return template.format(value) + (f" (95% interval {ends})" if ends else "")


def headline(scores: dict[str, Any]) -> str:
    """Return a classifier's main scores in one line."""
    intervals = scores.get("interval", {})
    named = [
        named_score(name, scores[name], intervals.get(name))
        for name in SCORE_NAMES
        if name in scores
    ]
    target = "" if scores["target_ratio"] is None else f" (target {scores['target_ratio']:.2f})"
    ratio = f"phrase ratio {scores['phrase_ratio']:.2f}{target}"
    return ", ".join([f"rows {scores['rows']:,}", *named, ratio])


def labels(scores: dict[str, Any]) -> str:
    """Return the headline, the scores of each class, and the confusion matrix."""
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


def comparison(result: dict[str, Any]) -> str:
    """Return each model's scores, and its gain over the first."""
    metric, first = result["metric"], result["models"][0]
    shown = {name: SCORE_NAMES[name].rpartition(" ") for name in SCORE_NAMES if name in first}
    rows = [
        [model["model"], *(form.format(model[name]) for name, (*_, form) in shown.items())]
        for model in result["models"]
    ]
    lines = [f"{first['rows']:,} rows", table([["", *(x[0] for x in shown.values())], *rows]), ""]
    for pair in result["differences"]:
        form = "{:+.3f}" if metric == "pearson" else "{:+.1%}"
        gain, low, high = map(form.format, (pair["gain"], *pair["interval"]))
        verdict = (
            "better" if pair["interval"][0] > 0 else "worse" if pair["interval"][1] < 0 else ""
        )
        lines.append(
            f"{printable(pair['model'])} against {printable(pair['against'])}: {shown[metric][0]} "
            f"{gain} (95% interval {low} to {high}), {verdict or 'no clear difference'}"
        )
    return "\n".join(lines)


def phrases(scores: dict[str, Any]) -> str:
    """Return the phrase scores of a model and of the baselines."""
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
    """Return a parser's scores before and after `hsk train-phrases`."""
    outcome = "adapted" if report["adapted"] else "the weights are unchanged"
    if "before" not in report:
        return f"Too few sentences to cross-validate; {outcome}."
    titles = {"span_f1": "span F1", "uas": "UAS", "las": "LAS"}
    rows = [[when, *(f"{x:.1%}" for x in report[when].values())] for when in ("before", "after")]
    heading = f"{report['sentences']:,} sentences, by cross-validation; {outcome}."
    return f"{heading}\n" + table([["", *map(titles.get, report["before"])], *rows])


def counts(records: Iterable[Mapping[str, Any]]) -> str:
    """Return a table of matches for each `--by` of `hsk search`."""
    tables = []
    for name, counted in itertools.groupby(records, lambda record: record["by"]):
        rows = [
            [x["group"], f"{x['matches']:,}", f"{x['words']:,}", f"{x['per_million']:,.0f}"]
            for x in counted
        ]
        more = f"\nand {len(rows) - SHOWN_GROUPS:,} more; --counts with a sheet as --output has all"
        shown = table([[name, "matches", "words", "per million"], *rows[:SHOWN_GROUPS]])
        tables.append(shown + more * (len(rows) > SHOWN_GROUPS))
    return "\n\n".join(tables)


def sketch(records: Iterable[Mapping[str, Any]]) -> str:
    """Return a table of collocates for each relation of `hsk search --sketch`."""
    tables = []
    for relation, ranked in itertools.groupby(records, lambda record: record["relation"]):
        rows = [[x["collocate"], f"{x['matches']:,}", f"{x['log_dice']:.2f}"] for x in ranked]
        more = f"\nand {len(rows) - SHOWN_COLLOCATES:,} more; a sheet as --output has all"
        shown = table([[relation, "matches", "logDice"], *rows[:SHOWN_COLLOCATES]])
        tables.append(shown + more * (len(rows) > SHOWN_COLLOCATES))
    return "\n\n".join(tables)


def structures(summary: dict[str, Any]) -> str:
    """Return a table for each list of `hsk structures`."""
    groups = summary.get("groups", ())
    lists = [(f"The commonest in {summary['sentences']:,} sentences", summary)]
    lists += [(f"Typical of {x['by']} = {x['name']}", x) for x in groups[:SHOWN_GROUPS]]
    lists += [(f"What decides {x['label']}", x) for x in summary.get("important", ())]
    parts = []
    for title, listed in lists:
        entries = listed["structures"]
        names = [x for x in entries[0] if x not in ("examples", "query")] if entries else []
        rows = [[*map(entry.get, names), " | ".join(entry["examples"])] for entry in entries]
        shown = table([[*names, "examples"], *rows], False) if rows else "None stands out."
        parts.append(f"{printable(title)} ({listed['rows']:,} rows)\n{shown}")
    if len(groups) > SHOWN_GROUPS:
        parts.append(
            f"{len(groups) - SHOWN_GROUPS:,} more groups are in a page, a sheet or --json."
        )
    return "\n\n".join(parts)


def audit(findings: dict[str, Any]) -> str:
    """Return the findings of `hsk audit`."""
    scores = [
        named_score(name, score["mean"], (score["low"], score["high"]))
        for name in SCORE_NAMES
        if (score := findings.get(name))
    ]
    metric, suspects = findings["metric"], findings["suspects"]
    curve = [
        [f"{point['rows']:,} rows", named_score(metric, point[metric])]
        for point in findings["learning_curve"]
    ]
    advice = "would probably help" if findings["more_labels_help"] else "would help little"
    pairs = [[pair["label"], pair["mistaken_for"], pair["rows"]] for pair in findings["confused"]]
    doubted = [
        [
            suspect["row"],
            _names(suspect["label"]),
            _names(suspect["suggested"]),
            f"{suspect['score']:.2f}",
            plain_text(suspect["text"])[:60],
        ]
        for suspect in suspects[:SHOWN_SUSPECTS]
    ]
    parts = [
        f"{findings['rows']:,} rows, by cross-validation: {', '.join(scores)}",
        f"More labels {advice}. The linear heads alone reach:\n{table(curve)}",
        pairs and f"Most confused:\n{table([['label', 'mistaken for', 'rows'], *pairs], False)}",
        f"{len(suspects):,} rows may have a wrong label; --output FILE.xlsx lists them all.",
        doubted and table([["row", "label", "suggested", "score", "text"], *doubted], False),
        _groups("copies", findings["duplicates"]),
        _groups("copies with different labels", findings["conflicts"]),
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))


def _names(label: object) -> str:
    return ("|".join(label) if isinstance(label, list | tuple) else str(label))[:40]


def _groups(name: str, groups: list[list[int]]) -> str:
    shown = "; ".join(", ".join(map(str, rows[:5])) for rows in groups[:5])
    return f"Groups of {name}: {len(groups):,}" + (f" (rows {shown})" if groups else "")
