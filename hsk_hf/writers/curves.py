"""Training curves, with the switch of phase marked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

PANELS = ("loss", "accuracy", "reward", "phrase_ratio", "policy_entropy")
# Fixed, since finding them would take longer than training on a small file does.
MARGINS = {"left": 0.04, "right": 0.99, "bottom": 0.18, "top": 0.88, "wspace": 0.28}


def plot_curves(history: Sequence[dict[str, Any]], switch: int, path: Path) -> None:
    figure = Figure((13, 2.6), dpi=90)
    panels = figure.subplots(1, len(PANELS), sharex=True, gridspec_kw=MARGINS)
    for axes, name in zip(panels, PANELS, strict=True):
        for key, label, marker in ((name, "training", ""), (f"eval_{name}", "validation", ".")):
            logged = [entry for entry in history if key in entry]
            steps, values = [entry["step"] for entry in logged], [entry[key] for entry in logged]
            axes.plot(steps, values, label=label, marker=marker)
        axes.axvline(switch, color="grey", linestyle=":", label="policy gradient begins")
        axes.set(title=name.replace("_", " "), xlabel="step")
    panels[0].legend(fontsize="small")
    figure.savefig(path)
