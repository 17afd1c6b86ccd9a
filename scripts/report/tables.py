"""The tables of the docs, each drawn from docs/figures.json. A run that is missing has no row."""

import itertools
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
    "ynat, 16 per class": "ynat-16",
    "ynat, 1,000": "ynat-1000",
    "ynat, all": "ynat",
    "nsmc, 16 per class": "nsmc-16",
    "nsmc, 1,000": "nsmc-1000",
    "nsmc, all": "nsmc",
    "petitions": "petitions",
    "finance, 16 per class": "finance-16",
    "finance, 1,000": "finance",
}
MECHANISMS = {
    "The opening's weight": "opening",
    "The unspaced share": "unspaced",
    "Space dropout": "space_dropout",
    "Length weights": "length",
    "Limited balancing": "limit",
    "Echo": "echo",
    "Splices": "splices",
}
METHODS = {
    "The policy": "policy",
    "The same, before policy gradient": "start",
    "The most important phrases": "phrases",
    "A random run": "random",
}


def _one(figures: Figures, name: str) -> Figures:
    """Of a measure that has no seed."""
    return figures["measure"].get(f"{name}-1", {})


def headline(figures: Figures) -> Rows:
    names = {
        "News headlines, 16 rows per class": "ynat-16",
        "News headlines, 36,547 rows": "ynat",
        "Company news, 1,000 rows": "finance",
        "Film reviews, 30,000 rows": "nsmc",
        "Petitions, 2,710 rows": "petitions",
    }
    columns = {"HS-K, macro-F1": MACRO_F1, "TF-IDF and an SVM": Column("svm_macro_f1")}
    return over_seeds(figures["measure"], "Training data", names, columns)


def labels(figures: Figures) -> Rows:
    names = DATA_SETS | {
        "nsmc and 80,000 rated reviews: `--model sentiment`": "nsmc-rated",
        "ynat, 16 per class, and 10,000 rows as `--unlabeled`": "ynat-16-unlabeled",
        "ynat, 1,000, MiniLM as `--base`": "ynat-1000-minilm",
        "The same, with `--freeze-encoder`": "ynat-1000-minilm-frozen",
        "ynat, 1,000, MiniLM fine-tuned alone": "ynat-1000-minilm-alone",
        "ynat, all, a linear head on the frozen mpnet": "ynat-mpnet",
        "ynat, all, with a teacher": "ynat-teacher",
    }
    columns = {
        "Macro-F1": MACRO_F1,
        "SVM": Column("svm_macro_f1"),
        "Network alone": Column("network_macro_f1"),
        "Accuracy": ACCURACY,
        "Calibration error": Column("ece", 1, 3),
    }
    return over_seeds(figures["measure"], "Training rows", names, columns)


def north_south(figures: Figures) -> Rows:
    columns = {"HS-K": Column("north_south"), "SVM": Column("svm_north_south")}
    return over_seeds(figures["measure"], "Trained on", {"ynat, all": "ynat"}, columns)


def negation(figures: Figures) -> Rows:
    names = {"nsmc, 1,000": "nsmc-1000-negation", "`--model sentiment`": "nsmc-rated-negation"}
    columns = {kind.title(): Column(kind) for kind in ("plain", "negation", "contrast")}
    columns |= {"Real negations": Column("real"), "Negator kept": Column("negator_kept")}
    return over_seeds(figures["measure"], "Trained on", names, columns)


def mechanisms(figures: Figures) -> Rows:
    """What each gains: a run with all of them, less the same run without that one."""
    runs = figures.get("mechanisms", {})

    def gains(mechanism: str, key: str) -> list[float]:
        pairs = [
            (runs[name.replace(f"-{mechanism}-", "-nothing-")], run)
            for name, run in runs.items()
            if f"-{mechanism}-" in name and key in run
        ]
        return [100 * (whole[key] - without[key]) for whole, without in pairs]

    keys = {"Score": "score", "Same label, respaced": "respaced"}
    keys |= {"Same label, North and South": "north_south", "Importance's R²": "r_squared"}
    for title, mechanism in MECHANISMS.items():
        if scores := gains(mechanism, "score"):
            found = {name: gains(mechanism, key) for name, key in keys.items()}
            cells = {
                name: f"{round(statistics.fmean(values), 1) or 0:+.1f}" if values else ""
                for name, values in (found | {"Best score": [max(scores)]}).items()
            }
            yield {"Mechanism": title, "Sets": str(len(scores))} | cells


def tasks(figures: Figures) -> Rows:
    columns = {
        "Micro-F1": Column("micro_f1"),
        "Macro-F1": MACRO_F1,
        "Pearson's r": Column("pearson", 1, 3),
        "Mean error": Column("mae", 1, 2),
    }
    return over_seeds(figures["measure"], "Data", {"kote": "kote", "ratings": "ratings"}, columns)


def phrases(figures: Figures) -> Rows:
    names = {
        "`parser`, ynat, all": "ynat",
        "`parser`, nsmc, 1,000": "nsmc-1000",
        **{f"`{one}`, nsmc, 1,000": f"nsmc-1000-{one}" for one in ("treebank", "rules", "none")},
    }
    columns = SPAN_F1 | {"Macro-F1": MACRO_F1, "Phrase ratio": Column("phrase_ratio", 1, 2)}
    return over_seeds(figures["measure"], "Prior and data", names, columns)


def parser(figures: Figures) -> Rows:
    found = _one(figures, "parser")
    for name, scheme in (("klue", "sejong"), ("kaist", "ud"), ("ksl", "ud")) if found else ():
        titles = {"UAS": "uas", "LAS": "las", "Span F1": "span_f1"}
        yield {
            "File and scheme": f"{name}-test, `{scheme}`",
            **{title: f"{100 * found[f'{name}_{key}']:.1f}" for title, key in titles.items()},
            "Calibration error": f"{found[f'{name}_ece']:.3f}",
        }


def sentences(figures: Figures) -> Rows:
    found = _one(figures, "sentences")
    for name, stops in itertools.product(("klue", "kaist"), ("with", "without")) if found else ():
        ours, kiwi = (f"{100 * found[f'{name}_{stops}_{one}']:.1f}" for one in ("ours", "kiwi"))
        yield {"Sentences": f"{name}-test, {stops} stops", "HS-K": ours, "Kiwi": kiwi}
    if "real_ours" in found:
        ours, kiwi = (f"{100 * found[f'real_{one}']:.1f}" for one in ("ours", "kiwi"))
        yield {"Sentences": "Blogs, tweets and Wikipedia", "HS-K": ours, "Kiwi": kiwi}


def morphemes(figures: Figures) -> Rows:
    found, titles = (
        _one(figures, "morphemes"),
        {"Nouns": "nouns", "Names": "names", "Verb stems": "stems"},
    )
    for name in ("kiwi", "kkma") if found else ():
        scores = {title: f"{100 * found[f'{name}_{key}']:.1f}" for title, key in titles.items()}
        yield {"`--analyzer`": name} | scores


def universal(figures: Figures) -> Rows:
    found = _one(figures, "universal")
    for name in ("kaist", "ksl") if found else ():
        yield {
            "File": f"{name}-test",
            **{
                key: f"{100 * found[f'{name}_{key}']:.1f}"
                for key in ("Tokens", "UPOS", "UAS", "LAS")
            },
            "Errors": f"{found[f'{name}_errors']:.0f}",
            "The gold file's": f"{found[f'{name}_gold_errors']:.0f}",
        }


def unlabelled(figures: Figures) -> Rows:
    measures = {"Macro-F1 from the seven names": "names", "NMI of seven groups": "nmi"}
    mixes = {"All test texts": "all", "As many of each class": "even"}
    for title, key in measures.items():
        columns = {heading: Column(f"{mix}_{key}") for heading, mix in mixes.items()}
        yield from over_seeds(figures["measure"], "`hsk discover`", {title: "discover"}, columns)


def trends(figures: Figures) -> Rows:
    columns = {f"{n} planted rows": Column(f"planted_{n}", 1) for n in (30, 10)}
    columns["None planted"] = Column("planted_0", 1)
    return over_seeds(figures["measure"], "Of 10 trials", {"Found rising": "trends"}, columns)


def shares(figures: Figures) -> Rows:
    titles = {"Classes inside, %": "inside", "Width": "width", "Error": "error"}
    for name in ("ynat", "petitions", "finance"):
        keys = titles | {"Error uncorrected": "plain_error"}
        columns = {title: Column(f"{name}_{key}") for title, key in keys.items()}
        yield from over_seeds(figures["measure"], "Data", {name: "shares"}, columns)


def adaptation(figures: Figures) -> Rows:
    columns = {
        "Span F1 before": Column("before_span_f1", spread=False),
        "With phrases": Column("phrases_span_f1"),
        "With trees": Column("trees_span_f1"),
        "LAS before": Column("before_las", spread=False),
        "LAS with trees": Column("trees_las"),
    }
    names = {"50": "adapt-50", "500": "adapt-500"}
    return over_seeds(figures["measure"], "Sentences", names, columns)


def importance(figures: Figures) -> Rows:
    columns = {
        "Correlation": Column("correlation", 1, 3),
        "Mean importance": Column("mean_importance", 1, 2),
        "Mean real fall": Column("mean_fall", 1, 2),
    }
    names = {name: f"{name}-evidence" for name in ("ynat", "nsmc")}
    return over_seeds(figures["measure"], "Data", names, columns)


def evidence(figures: Figures) -> Rows:
    def spread(data_set: str, key: str) -> str:
        runs = figures["measure"].items()
        return _spread(
            [run for name, run in runs if name.startswith(f"{data_set}-evidence")], Column(key)
        )

    for title, method in METHODS.items():
        yield {
            "Words chosen by": title,
            "Word F1, abuse": spread("abuse", f"{method}_word_f1"),
            **{f"Same label, {name}": spread(name, f"{method}_same") for name in ("ynat", "nsmc")},
            **{f"SVM, {name}": spread(name, f"{method}_svm") for name in ("ynat", "nsmc")},
        }


def analyst(figures: Figures) -> Rows:
    kinds = {"headlines": "ynat's test rows", "reviews": "film reviews", "chat": "chat"}
    kinds |= {"english": "six English sentences", "laughter": "runs of ㅋ, ㅎ and ㅠ"}
    measures = {
        "Planted labels among the audit's first 100 suspects": ("audit", Column("found", 1, 0)),
        **{f"`unsure` on {text}, %": ("unsure", Column(kind)) for kind, text in kinds.items()},
        "Macro-F1 after 4 × 100 suggested rows": ("suggest", Column("suggested")),
        "Macro-F1 after 400 random rows": ("suggest", Column("random")),
    }
    for title, (name, column) in measures.items():
        yield from over_seeds(figures["measure"], "Measure", {title: name}, {"Result": column})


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
        yield {"System": name} | _rates(found) | _costs(found)


def gains(figures: Figures) -> Rows:
    systems = figures["benchmark"].get("classifiers", {})
    titles = {"Headlines/s": "headlines", "Documents/s": "documents", "Latency, p50": "p50_ms"}
    for name in ("HS-K", "HS-K, labels only", "Exported", "Exported, labels only"):
        if name in systems and (release := systems.get("HS-K 0.2")):
            ratios = {k: f"{systems[name][key] / release[key]:.2f}×" for k, key in titles.items()}
            yield {"Against HS-K 0.2": name} | ratios


def eight_bits(figures: Figures) -> Rows:
    names = {"`news-topics`, on ynat": "ynat-exported", "`sentiment`, on nsmc": "nsmc-exported"}
    columns = {
        "Macro-F1": Column("package_macro_f1", digits=2),
        "Exported": Column("macro_f1", digits=2),
        **{f"Same {name}": Column(f"same_{name}") for name in ("label", "phrases", "evidence")},
    }
    for row in over_seeds(figures["measure"], "Model", names, columns):
        yield {name: cell for name, cell in row.items() if name != "Seeds"}


def _against_last(heading: str, unit: str, values: dict[str, float], digits: int) -> Rows:
    for name, value in values.items():
        ratio = value / list(values.values())[-1]
        yield {heading: name, unit: f"{value:,.{digits}f}", "Against the last row": f"{ratio:.2f}×"}


def start(figures: Figures) -> Rows:
    return _against_last("First answer", "Seconds", figures["benchmark"].get("start", {}), 1)


def parsers(figures: Figures) -> Rows:
    found = figures["benchmark"].get("parsers", {})
    return _against_last("Parser", "Sentences/s", {k: v["sentences"] for k, v in found.items()}, 0)


def server(figures: Figures) -> Rows:
    found = figures["benchmark"].get("server", {})
    return _against_last("Route", "Headlines/s", dict(reversed(found.items())), 0)


def overload(figures: Figures) -> Rows:
    for name, load in figures["benchmark"].get("overload", {}).items():
        wait, peak = f"{load['wait_seconds']:.2f}", f"{load['peak_mb']:,.0f}"
        yield {"Load": name, "Longest wait, s": wait, "Peak MB": peak}


def _time_and_memory(heading: str, jobs: Figures) -> Rows:
    for name, job in jobs.items():
        seconds = f"{job['seconds']:,.{0 if job['seconds'] >= 100 else 1 + (job['seconds'] < 1)}f}"
        peak = {"Peak MB": f"{job['peak_mb']:,.0f}"} if "peak_mb" in job else {}
        yield {heading: name, "Seconds": seconds} | peak


def tools(figures: Figures) -> Rows:
    return _time_and_memory("Job", figures["benchmark"].get("tools", {}))


def scaling(figures: Figures) -> Rows:
    return _time_and_memory("Prediction of", figures["benchmark"].get("scaling", {}))


def browser(figures: Figures) -> Rows:
    for name, seconds in figures["benchmark"].get("browser", {}).items():
        yield {"In the browser": name, "Seconds": f"{seconds:.2f}"}


def training(figures: Figures) -> Rows:
    sections = (
        figures["benchmark"].get(name, {}) for name in ("busy", "training", "documents", "large")
    )
    return _time_and_memory("`hsk train` on", {k: v for jobs in sections for k, v in jobs.items()})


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
        *(
            headline,
            labels,
            north_south,
            negation,
            mechanisms,
            tasks,
            phrases,
            parser,
            sentences,
            adaptation,
        ),
        *(importance, evidence, analyst, ablation),
        *(gains, eight_bits, morphemes, universal, unlabelled, trends, shares, tools),
        *(analysis, classifiers, start, parsers, server, overload, scaling, browser, training),
        *(granularities, analyzers, models),
    )
}
