"""Scores as tables for a terminal."""

from typing import Any

from hsk_hf.cli.columns import table
from hsk_hf.reports.terminal import printable


def headline(scores: dict[str, Any]) -> str:
    target = "" if scores["target_ratio"] is None else f" (target {scores['target_ratio']:.2f})"
    return (
        f"rows {scores['rows']:,}, accuracy {scores['accuracy']:.1%}, "
        f"macro-F1 {scores['macro_f1']:.1%}, calibration error {scores['ece']:.3f}, "
        f"phrase ratio {scores['phrase_ratio']:.2f}{target}"
    )


def labels(scores: dict[str, Any]) -> str:
    names = [f"{at} {printable(name)}" for at, name in enumerate(scores["labels"], start=1)]
    classes = [
        [name, *(f"{row[key]:.1%}" for key in ("precision", "recall", "f1")), row["support"]]
        for name, row in zip(names, scores["per_class"].values(), strict=True)
    ]
    confusion = [[name, *row] for name, row in zip(names, scores["confusion"], strict=True)]
    tables = (
        table([["", "precision", "recall", "F1", "rows"], *classes]),
        table([["true \\ predicted", *range(1, len(names) + 1)], *confusion]),
    )
    return "\n\n".join([headline(scores), *tables])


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
    return f"{gold}\n\n" + table([["", "span F1", "boundary F1", "MCC", "ratio"], *rows])
