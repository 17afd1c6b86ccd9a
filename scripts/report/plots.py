"""The plots of docs/experiments.md."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont

from hsk_hf.training.card import plot_curves
from scripts.report.cells import Figures

# Matplotlib's own fonts have no Hangul. On Debian this one is in the package fonts-nanum.
HANGUL_FONT = "NanumGothic"
PRESETS = ("paper", "small")


def draw_plots(runs: Figures, folder: Path) -> None:
    if all(f"{preset}-1" in runs for preset in PRESETS):
        history = runs["paper-1"]["history"]
        switch = max(entry["step"] for entry in history if entry.get("phase") == 1)
        plot_curves(history, switch, folder / "paper-curves.png")
        examples = {preset: runs[f"{preset}-1"]["examples"] for preset in PRESETS}
        plot_phrases(examples, folder / "paper-phrases.png")


def plot_phrases(examples: dict[str, list[Figures]], path: Path) -> None:
    """Each sentence once per preset, with a box around each phrase."""
    font = Path(findfont(FontProperties(HANGUL_FONT), fallback_to_default=False))
    sentences = list(zip(*examples.values(), strict=True))
    figure = Figure((8, 0.55 * len(sentences) * len(examples)), dpi=110)
    box = {"boxstyle": "round", "facecolor": "aliceblue", "edgecolor": "steelblue"}
    for axes, answers in zip(figure.subplots(len(sentences)), sentences, strict=True):
        axes.set(ylim=(len(answers) - 0.5, -0.5), xticks=[], frame_on=False)
        axes.set_yticks(range(len(answers)), list(examples))
        for row, answer in enumerate(answers):
            before = axes.text(0, row, " ", va="center")
            for phrase in answer["phrases"]:
                place = {"xycoords": before, "xytext": (12, 0), "textcoords": "offset points"}
                before = axes.annotate(
                    phrase["text"], (1, 0.5), va="center", font=font, size=12, bbox=box, **place
                )
    figure.savefig(path, bbox_inches="tight")


def plot_trade_off(figures: Figures, path: Path) -> None:
    """Macro-F1 on ynat against headlines a second, for each system of which both are known."""
    ours, theirs = figures["measure"], figures["encoder"]
    encoder = theirs["teacher-1"]["balanced_macro_f1"]
    scores = {  # The labels go below and above in turn, so neighbours follow each other.
        "XLM-R base, ONNX, 8 bits": encoder,
        "XLM-R base": encoder,
        "SVM": ours["ynat-1"]["svm_macro_f1"],
        "HS-K": ours["ynat-1"]["macro_f1"],
    }
    runs = {"Exported, labels only": "ynat-exported-1", "mpnet, frozen": "ynat-mpnet-1"}
    scores |= {name: ours[run]["macro_f1"] for name, run in runs.items() if run in ours}
    figure = Figure((7, 3.4), dpi=100, layout="constrained")
    axes = figure.subplots()
    systems = figures["benchmark"]["classifiers"] | figures["benchmark"].get("encoders", {})
    for at, name in enumerate(scores):
        if found := systems.get(name):
            point = found["headlines"], 100 * scores[name]
            axes.plot(*point, "o")
            axes.annotate(
                name, point, (0, 7 if at % 2 else -15), textcoords="offset points", ha="center"
            )
    axes.set(xscale="log", xlabel="Headlines a second, on two cores", ylabel="Macro-F1 on ynat")
    axes.margins(0.12, 0.2)
    figure.savefig(path)
