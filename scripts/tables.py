"""The tables of the docs, each drawn from docs/figures.json. A run that is missing has no row."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

Figures = dict[str, Any]
Rows = Iterable[dict[str, str]]


class Column(NamedTuple):
    key: str
    scale: float = 100
    digits: int = 1
    spread: bool = True


MACRO_F1, ACCURACY = Column("macro_f1"), Column("accuracy")
SPAN_F1 = {"klue-test": Column("klue_span_f1"), "kaist-test": Column("kaist_span_f1")}
EXPERIMENT_SPAN_F1 = {name: Column(f"{name}_span_f1") for name in SPAN_F1}


def markdown(rows: Rows) -> str:
    cells = list(rows)
    if not cells:
        return "Not measured yet.\n"
    header = list(dict.fromkeys(name for row in cells for name in row))
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    lines += [[row.get(name, "") for name in header] for row in cells]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def over_seeds(
    runs: Figures, heading: str, names: dict[str, str], columns: dict[str, Column]
) -> Iterator[dict[str, str]]:
    """A row per name: the mean of its runs, NAME-SEED, and their standard deviation."""
    for title, name in names.items():
        found = [run for key, run in runs.items() if key.rpartition("-")[0] == name]
        if found:
            cells = {label: _spread(found, column) for label, column in columns.items()}
            yield {heading: title, "Seeds": str(len(found))} | cells


def _spread(runs: list[Figures], column: Column) -> str:
    values = [run[column.key] * column.scale for run in runs if column.key in run]
    if not values:
        return ""
    numbers = [statistics.fmean(values)]
    if column.spread and len(values) > 1:
        numbers.append(statistics.stdev(values))
    return " ± ".join(f"{number:,.{column.digits}f}" for number in numbers)


DATA_SETS = {
    "News headlines (ynat)": "ynat",
    "Film reviews (nsmc)": "nsmc",
    "Petitions": "petitions",
}


def headline(figures: Figures) -> Rows:
    columns = {"HS-K, macro-F1": MACRO_F1, "TF-IDF and an SVM": Column("svm_macro_f1")}
    return over_seeds(figures["measure"], "Data", DATA_SETS, columns)


def labels(figures: Figures) -> Rows:
    names = DATA_SETS | {"1,000 rows of ynat": "ynat-1000", "ynat, with a teacher": "ynat-teacher"}
    columns = {
        "Macro-F1": MACRO_F1,
        "SVM": Column("svm_macro_f1"),
        "Network alone": Column("network_macro_f1"),
        "Accuracy": ACCURACY,
        "Calibration error": Column("ece", 1, 3),
    }
    return over_seeds(figures["measure"], "Data", names, columns)


def north_south(figures: Figures) -> Rows:
    names = {"ynat": "ynat", "ynat, with a teacher": "ynat-teacher"}
    columns = {"HS-K": Column("north_south"), "SVM": Column("svm_north_south")}
    return over_seeds(figures["measure"], "Trained on", names, columns)


def phrases(figures: Figures) -> Rows:
    names = {
        "`treebank`, ynat": "ynat",
        "`treebank`, nsmc": "nsmc",
        "`treebank`, petitions": "petitions",
        "100 sentences of klue-tune, ynat": "ynat-100-sentences",
        "`rules`, ynat": "ynat-rules",
        "`none`, ynat": "ynat-none",
    }
    columns = SPAN_F1 | {
        "Macro-F1": MACRO_F1,
        "Phrase ratio": Column("phrase_ratio", 1, 2),
        "Its target": Column("target_ratio", 1, 2),
    }
    return over_seeds(figures["measure"], "Prior and data", names, columns)


def importance(figures: Figures) -> Rows:
    columns = {
        "Top phrase": Column("top_drop"),
        "Random phrase": Column("random_drop"),
        "Top, per word": Column("top_drop_per_word"),
        "Random, per word": Column("random_drop_per_word"),
    }
    return over_seeds(figures["measure"], "Data", {"ynat": "ynat", "nsmc": "nsmc"}, columns)


def ablation(figures: Figures) -> Rows:
    names = {
        "No phrases": "no-phrases",
        "Random cuts": "random-cuts",
        "The prior alone": "prior",
        "The prior with policy gradient": "prior-and-policy-gradient",
        "Policy gradient alone": "policy-gradient",
        "+ 16 rollouts instead of 4": "16-rollouts",
        "+ credit per phrase": "phrase-credit",
        "+ an entropy bonus": "entropy-bonus",
        "+ rewards on texts not trained on": "unseen-rewards",
        "+ a self-supervised reward": "cohesion-reward",
    }
    columns = {"Accuracy": ACCURACY, "Macro-F1": MACRO_F1} | SPAN_F1
    return over_seeds(figures["ablation"], "Cuts", names, columns)


def _rates(found: Figures) -> dict[str, str]:
    kinds = ("headlines", "reviews", "documents")
    return {f"{k.title()}/s": f"{found[k]:,.{0 if found[k] >= 10 else 1}f}" for k in kinds}


def _costs(found: Figures) -> dict[str, str]:
    return {
        "p50 / p99, ms": f"{found['p50_ms']:.1f} / {found['p99_ms']:.1f}",
        "Start, s": f"{found['start_seconds']:.1f}",
        "Peak MB": f"{found['peak_mb']:,.0f}",
    }


def analysis(figures: Figures) -> Rows:
    systems = figures["benchmark"].get("analysis", {})
    for name, found in systems.items():
        stock = systems[name.replace("Our", "Stock")]
        ratios = (found[kind] / stock[kind] for kind in ("headlines", "reviews", "documents"))
        against = {"Against stock": " / ".join(f"{ratio:.1f}×" for ratio in ratios)}
        yield {"System": name} | _rates(found) | against | _costs(found)


def classifiers(figures: Figures) -> Rows:
    systems = figures["benchmark"].get("classifiers", {})
    for name, found in systems.items():
        ratio = found["headlines"] / systems["XLM-R base"]["headlines"]
        against = {"Headlines, against XLM-R": f"{ratio:.1f}×"}
        yield {"System": name} | _rates(found) | against | _costs(found)


def start(figures: Figures) -> Rows:
    waits = figures["benchmark"].get("start", {})
    for name, seconds in waits.items():
        ratio = seconds / waits["pipeline's import, then stock Kkma"]
        yield {"First answer": name, "Seconds": f"{seconds:.1f}", "Ratio": f"{ratio:.2f}×"}


def steps(figures: Figures) -> Rows:
    for preset, found in figures["benchmark"].get("steps", {}).items():
        warm_up, policy = found["warm_up_ms"], found["policy_gradient_ms"]
        yield {
            "Preset": f"`{preset}`",
            "Warm-up step, ms": f"{warm_up:,.0f}",
            "Policy-gradient step, ms": f"{policy:,.0f}",
            "Ratio": f"{policy / warm_up:.2f}×",
        }


def _time_and_memory(heading: str, jobs: Figures) -> Rows:
    for name, job in jobs.items():
        seconds = f"{job['seconds']:,.{0 if job['seconds'] >= 100 else 1}f}"
        yield {heading: name, "Seconds": seconds, "Peak MB": f"{job['peak_mb']:,.0f}"}


def scaling(figures: Figures) -> Rows:
    return _time_and_memory("Prediction of", figures["benchmark"].get("scaling", {}))


def training(figures: Figures) -> Rows:
    return _time_and_memory("`hsk train` on", figures["benchmark"].get("training", {}))


def _tokenisations(figures: Figures, heading: str, names: dict[str, str]) -> Rows:
    runs = figures["experiments"]
    speeds = {f"{name}-1": {"speed": speed} for name, speed in runs.get("speeds-1", {}).items()}
    columns = {
        "Vocabulary": Column("vocabulary", 1, 0),
        "Tokens per text": Column("tokens_per_text", 1),
        "Macro-F1": MACRO_F1,
        "Network alone": Column("network_macro_f1"),
        **EXPERIMENT_SPAN_F1,
        "Texts/s": Column("speed", 1, 0),
    }
    first = {name: run | speeds.get(name, {}) for name, run in runs.items() if name.endswith("-1")}
    for row in over_seeds(first, heading, names, columns):
        yield {name: cell for name, cell in row.items() if name != "Seeds"}


def granularities(figures: Figures) -> Rows:
    names = {name: name for name in ("jamo", "syllable", "subword", "morpheme", "eojeol")}
    return _tokenisations(figures, "Granularity", names | {"subword": "small"})


def analyzers(figures: Figures) -> Rows:
    others = {name.title(): name for name in ("hannanum", "komoran", "mecab", "kiwi")}
    return _tokenisations(figures, "Analyser", {"Kkma": "small"} | others)


def models(figures: Figures) -> Rows:
    names = {
        "HS-K, `small`": "small",
        "HS-K, `paper`": "paper",
        **{name: name.lower() for name in ("CNN", "LSTM", "Bi-LSTM", "T-BLSTM-CNN")},
        **{name: name.lower() for name in ("ID-LSTM", "HS-LSTM", "MT", "SVM", "fastText")},
        "Fine-tuned XLM-R base": "teacher",
    }
    columns = {
        "Accuracy": ACCURACY,
        "Macro-F1": MACRO_F1,
        "Rebalanced": Column("balanced_macro_f1"),
        "Parameters, M": Column("parameters", 1e-6, spread=False),
        "Training, min": Column("cpu_seconds", 1 / 60, spread=False),
        **EXPERIMENT_SPAN_F1,
    }
    return over_seeds(figures["experiments"], "System", names, columns)


TABLES: dict[str, Callable[[Figures], Rows]] = {
    table.__name__: table
    for table in (
        *(headline, labels, north_south, phrases, importance, ablation),
        *(analysis, classifiers, start, steps, scaling, training),
        *(granularities, analyzers, models),
    )
}
