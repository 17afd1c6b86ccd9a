"""The tables of docs/experiments.md."""

from scripts.report.cells import (
    ACCURACY,
    MACRO_F1,
    SPAN_F1,
    Column,
    Figures,
    Rows,
    over_seeds,
    without_seeds,
)

EXPERIMENT_SPAN_F1 = {name: Column(f"{name}_span_f1") for name in SPAN_F1}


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
    return without_seeds(over_seeds(first, heading, names, columns))


def granularities(figures: Figures) -> Rows:
    names = {name: name for name in ("jamo", "syllable", "subword", "morpheme", "eojeol")}
    return _tokenisations(figures, "Granularity", names | {"subword": "small"})


def analyzers(figures: Figures) -> Rows:
    others = {name.title(): name for name in ("hannanum", "komoran", "mecab", "kiwi")}
    return _tokenisations(figures, "Analyser", {"Kkma": "small"} | others)


def _models(runs: Figures) -> Rows:
    names = {
        "HS-K, `small`": "small",
        "HS-K, `paper`": "paper",
        "The same, all at 0.005": "paper-one-rate",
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
    return over_seeds(runs, "System", names, columns)


def models(figures: Figures) -> Rows:
    return _models(figures["experiments"])


def fine_tuned(figures: Figures) -> Rows:
    return _models(figures["encoder"])


def petitions(figures: Figures) -> Rows:
    return _models(figures["petitions"])


def published_rate(figures: Figures) -> Rows:
    names = {
        "As published": "published",
        "Norms after each sum": "norms-after",
        "Layers that start as the identity": "identity",
        "A rate that rises for 40% of the steps": "slow-rise",
        "No clipping": "no-clipping",
        "Batches of 384": "large-batch",
        "GloVe's vectors ten times as large": "large-vectors",
        "An epsilon of 1e-8": "epsilon",
        "The same, regularised": "epsilon-regularised",
        "A rate of 0.001": "rate-0.001",
        "A rate of 0.0003": "rate-0.0003",
        "0.0001 for the layers, 0.005 for the vectors": "two-rates",
        "The same two rates, regularised": "regularised",
        "Bi-LSTM, at the best of three rates": "bi-lstm",
    }
    columns = {"Macro-F1": MACRO_F1, "Training loss": Column("training_loss", 1, 2)}
    return without_seeds(over_seeds(figures["paper"], "Setting", names, columns))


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


TABLES = (
    granularities,
    analyzers,
    models,
    fine_tuned,
    petitions,
    published_rate,
    ablation,
)
