"""The tables of docs/results.md and of the README."""

import itertools
import statistics

from scripts.report.cells import (
    ACCURACY,
    MACRO_F1,
    SPAN_F1,
    Column,
    Figures,
    Rows,
    over_seeds,
    spread_of,
)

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
    "Without fitted weights for the kinds of feature": "weights",
    "Without the opening and the ending": "regions",
    "Without the text read unspaced": "unspaced",
    "With a Transformer layer": "layer",
    "With adversarial training": "adversarial",
}
OTHER_PRIORS = ("parser", "treebank", "rules", "none")
METHODS = {
    "Evidence": "evidence",
    "The most important phrases": "phrases",
    "A random run": "random",
}


def _one(figures: Figures, name: str) -> Figures:
    """Of a measure that has no seed."""
    return figures["measure"].get(f"{name}-1", {})


def headline(figures: Figures) -> Rows:
    names = {
        "News headlines, 16 rows per class": "ynat-16",
        "News headlines, 1,000 rows": "ynat-1000",
        "News headlines, 36,547 rows": "ynat",
        "Company news, 1,000 rows": "finance",
        "Film reviews, 30,000 rows": "nsmc",
        "Petitions, 2,710 rows": "petitions",
    }
    columns = {"HS-K, macro-F1": MACRO_F1, "TF-IDF and an SVM": Column("svm_macro_f1")}
    return over_seeds(figures["measure"], "Training data", names, columns)


def labels(figures: Figures) -> Rows:
    names = DATA_SETS | {
        "ynat, 16 per class, and 10,000 rows as `--unlabeled`": "ynat-16-unlabeled",
        "ynat, 1,000, 10,000 as `--unlabeled`, and a `--teacher`": "ynat-1000-taught",
        "finance, 1,000, after `hsk pretrain` on its texts": "finance-pretrained",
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
        "Linear heads alone": Column("linear_macro_f1"),
        "Accuracy": ACCURACY,
        "Calibration error": Column("ece", 1, 3),
    }
    return over_seeds(figures["measure"], "Training rows", names, columns)


def north_south(figures: Figures) -> Rows:
    columns = {"HS-K": Column("north_south"), "SVM": Column("svm_north_south")}
    return over_seeds(figures["measure"], "Trained on", {"ynat, all": "ynat"}, columns)


def negation(figures: Figures) -> Rows:
    names = {"nsmc, 1,000": "nsmc-1000-negation"}
    columns = {kind.title(): Column(kind) for kind in ("plain", "negation", "contrast")}
    columns |= {"Real negations": Column("real"), "Negator kept": Column("negator_kept")}
    return over_seeds(figures["measure"], "Trained on", names, columns)


def mechanisms(figures: Figures) -> Rows:
    """What each change gains: a run with it, less the same run with the defaults."""
    runs = figures.get("mechanisms", {})

    def gains(change: str, key: str) -> list[float]:
        return [
            100 * (run[key] - runs[name.replace(f"-{change}-", "-nothing-")][key])
            for name, run in runs.items()
            if f"-{change}-" in name
        ]

    for title, change in MECHANISMS.items():
        if scores := gains(change, "score"):
            columns = {"Macro-F1": scores, "Worst set": [min(scores)], "Best set": [max(scores)]}
            columns["Same label, respaced"] = gains(change, "respaced")
            cells = {
                name: f"{round(statistics.fmean(x), 1) or 0:+.1f}" for name, x in columns.items()
            }
            yield {"Change": title, "Sets": str(len(scores))} | cells


def coverage(figures: Figures) -> Rows:
    names = {"ynat, 150": "ynat-150", "ynat, 1,000": "ynat-1000", "abuse, 500": "abuse-500"}
    columns = {"Stated": Column("stated"), "On fresh rows": Column("real")}
    columns["Inside the interval, %"] = Column("inside", digits=0, spread=False)
    runs = {title: f"coverage-{name}" for title, name in names.items()}
    return over_seeds(figures["measure"], "Training rows", runs, columns)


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
        "`chunker`, ynat, all": "ynat",
        "`chunker`, nsmc, 1,000": "nsmc-1000",
        **{f"`{prior}`, nsmc, 1,000": f"nsmc-1000-{prior}" for prior in OTHER_PRIORS},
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
            "Calibration error, heads": f"{found[f'{name}_head_ece']:.3f}",
            "Calibration error, phrases": f"{found[f'{name}_ece']:.3f}",
        }


def hanja(figures: Figures) -> Rows:
    shares = _one(figures, "hanja")
    for title, key in (("Read by their sound", "read"), ("Unread", "unread")) if shares else ():
        yield {"Hanja": title, "Arcs that stay the same": f"{100 * shares[key]:.1f}"}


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
    measures = {
        "From names: macro-F1": "names",
        "Rows by which the totals are off, %": "totals_off",
        "Rows sent to the rest, %": "rest",
        "Rows with a `fit` of 0.9 or more, %": "sure",
        "Rows with such a `fit` and a wrong label, %": "sure_wrong",
        "Without names: NMI": "nmi",
    }
    mixes = {"Unequal draws": "unequal", "Equal classes": "even", "All test texts": "all"}
    for title, key in measures.items():
        columns = {heading: Column(f"{mix}_{key}") for heading, mix in mixes.items()}
        yield from over_seeds(figures["measure"], "`hsk discover`", {title: "discover"}, columns)


def trends(figures: Figures) -> Rows:
    columns = {f"{n} planted rows": Column(f"planted_{n}", 1) for n in (30, 10)}
    columns["None planted"] = Column("planted_0", 1)
    return over_seeds(figures["measure"], "Of 10 trials", {"Found rising": "trends"}, columns)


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
        return spread_of(
            [run for name, run in runs if name.startswith(f"{data_set}-evidence")], Column(key)
        )

    for title, method in METHODS.items():
        cells = {
            "Word F1, abuse": spread("abuse", f"{method}_word_f1"),
            **{f"Same label, {name}": spread(name, f"{method}_same") for name in ("ynat", "nsmc")},
            **{f"SVM, {name}": spread(name, f"{method}_svm") for name in ("ynat", "nsmc")},
        }
        yield {"Words chosen by": title} | {name: cell for name, cell in cells.items() if cell}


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


def labels_needed(figures: Figures) -> Rows:
    columns = {
        "1,000 random labels": Column("random"),
        "300 on the page": Column("page_300"),
        "600 on the page": Column("page_600"),
        "Told to stop at": Column("stopped_at", 1, 0),
    }
    return over_seeds(figures["measure"], "Macro-F1", {"ynat": "labels-needed"}, columns)


def honest_score(figures: Figures) -> Rows:
    runs = [run for name, run in figures["measure"].items() if name.startswith("honest-score-")]
    means = {
        "Page's score": "shown",
        "Saved model, fresh rows": "fresh",
        "Same guess": "same_guess",
    }
    for count in (100, 300) if runs else ():
        holds, sure, right = (
            sum(run[f"{key}_{count}"] for run in runs) for key in ("holds", "sure", "sure_right")
        )
        yield {
            "Labels": str(count),
            "Inside the interval": f"{holds} of {len(runs)}",
            **{
                x: spread_of(runs, Column(f"{key}_{count}", spread=False))
                for x, key in means.items()
            },
            "Sure rows that are right": f"{100 * right / sure:.1f}",
        }


def labelling_step(figures: Figures) -> Rows:
    columns = {"Median": Column("median", 1, 3), "Slowest": Column("slowest", 1, 3)}
    return over_seeds(figures["measure"], "Seconds", {"20,000 rows": "labelling-step"}, columns)


def intervals(figures: Figures) -> Rows:
    run = figures["measure"]["intervals-1"]
    cases = {
        "shopping": "`sentiment` on shopping",
        "bank": "`sentiment` on a bank's app",
        "ynat": "`news-topics` on ynat",
        "useless": "A model that answers at random, on shopping",
    }
    for case, title in cases.items():
        yield {
            "With 150 checked rows": title,
            "Intervals that hold, %": f"{100 * run[f'{case}_held']:.1f}",
            "For the worst label, %": f"{100 * run[f'{case}_least_held']:.1f}",
            "Width": f"{run[f'{case}_width']:.2f}×",
        }


def sentiment(figures: Figures) -> Rows:
    scores = _one(figures, "sentiment")
    names = {
        "Reviews of goods, macro-F1": "shopping_macro_f1",
        "Film reviews, macro-F1": "nsmc_macro_f1",
        "Film reviews with a negation, accuracy": "nsmc_negations",
        "Pairs of negation and contrast, accuracy": "pairs",
        "Short opinions, right sign": "short",
        "The same, on goods": "short_goods",
        "The same, on apps": "short_apps",
        "The same, on services": "short_services",
        "Texts without an opinion that get `no_opinion`": "silent_no_opinion",
        "Short opinions that wrongly get it": "short_no_opinion",
        "Reviews of goods that get it": "shopping_no_opinion",
    }
    for title, key in names.items() if scores else ():
        yield {"`--model sentiment`": title, "Percent": f"{100 * scores[key]:.1f}"}


def aspects(figures: Figures) -> Rows:
    scores = _one(figures, "aspects")
    for name in ("shopping", "restaurants") if scores else ():
        keys = {"Precision": "precision", "Recall": "recall", "F1": "f1"}
        yield {"Reviews": name} | {x: f"{100 * scores[f'{name}_{keys[x]}']:.1f}" for x in keys}


TABLES = (
    sentiment,
    aspects,
    intervals,
    labels_needed,
    honest_score,
    labelling_step,
    headline,
    labels,
    north_south,
    negation,
    mechanisms,
    tasks,
    phrases,
    parser,
    hanja,
    sentences,
    morphemes,
    universal,
    unlabelled,
    trends,
    coverage,
    adaptation,
    importance,
    evidence,
    analyst,
)
