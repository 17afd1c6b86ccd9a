"""Train on the reference data, and measure what docs/results.md reports.

Each run leaves its model and its figures under --out and is not repeated. Several copies of this
script may share that folder, if they are given different runs.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from scripts.measures import (
    analyst,
    corpus,
    discovery,
    evidence,
    exported,
    labelling,
    labels,
    negation,
    opinions,
    report,
    structure,
)
from scripts.runs import Figures, Place, remember, summary

RUNS: dict[str, Callable[[str, int, Place], Figures]] = {
    **dict.fromkeys(labels.RUNS, labels.measure),
    **{f"ynat-1000-minilm{how}": labels.measure_encoder for how in ("", "-frozen", "-alone")},
    "nsmc-1000-negation": negation.measure,
    **dict.fromkeys(("abuse-evidence", "ynat-evidence", "nsmc-evidence"), evidence.measure),
    **dict.fromkeys(labels.COVERAGE, labels.measure_coverage),
    "ynat-mpnet": labels.measure_frozen_peer,
    **dict.fromkeys(("ynat-exported", "nsmc-exported"), exported.measure),
    "parser": structure.parser,
    "sentences": structure.sentences,
    **dict.fromkeys(("adapt-50", "adapt-500"), structure.adaptation),
    "morphemes": corpus.morphemes,
    "universal": corpus.universal,
    "hanja": corpus.hanja,
    "discover": discovery.without_labels,
    "ynat-16-unlabeled": discovery.with_unlabeled,
    "trends": report.trends,
    "labels-needed": labelling.labels_needed,
    "honest-score": labelling.honest_score,
    "labelling-step": labelling.step,
    "intervals": report.intervals,
    "sentiment": opinions.sentiment,
    "aspects": opinions.aspects,
    "aspects-tune": opinions.aspects_to_tune,
    "stories": opinions.stories,
    "audit": analyst.audit,
    "unsure": analyst.unsure,
    "suggest": analyst.suggest,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--out", type=Path, default=Path("runs/measure"))
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS), metavar="RUN")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--teacher", help="for ynat-teacher: a model from train_teacher.py")
    arguments = parser.parse_args()
    place = Place(arguments.data, arguments.out, arguments.teacher)
    place.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.runs:
        if name == "ynat-teacher" and not place.teacher:
            print("ynat-teacher needs --teacher")
            continue
        results = [
            remember(place.out / f"{name}-{seed}.json", RUNS[name], name, seed, place)
            for seed in arguments.seeds
        ]
        print(f"{name}: {summary(results)}", flush=True)


if __name__ == "__main__":
    main()
