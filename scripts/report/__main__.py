"""Copy the figures of finished runs into docs/figures.json, and redraw the docs' tables and plots.

A table stands between `<!-- table NAME -->` and `<!-- end -->`, where NAME is the function that
gives its rows.
"""

import argparse
import json
import re
from pathlib import Path

from scripts.report import experiments, results, speed
from scripts.report.cells import Figures, markdown
from scripts.report.plots import PRESETS, draw_plots, plot_trade_off

ROOT = Path(__file__).parents[2]
FIGURES = ROOT / "docs" / "figures.json"
PAGES = (ROOT / "README.md", *sorted(FIGURES.parent.glob("*.md")))
FOLDERS = (
    *("measure", "mechanisms", "benchmark"),
    *("experiments", "petitions", "encoder", "paper", "ablation"),
)
# Only the runs that the plots draw keep these.
BULKY, DRAWN = ("history", "examples"), {("experiments", f"{preset}-1") for preset in PRESETS}
TABLES = {table.__name__: table for page in (results, speed, experiments) for table in page.TABLES}
TABLE = re.compile(r"(<!-- table (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def collect(figures: Figures, runs: Path) -> Figures:
    """A run under `runs` replaces the one of its name. The others stay."""
    for folder in FOLDERS:
        found = {
            file.stem: json.loads(file.read_bytes(), parse_float=lambda x: float(f"{float(x):.5g}"))
            for file in (runs / folder).glob("*.json")
            if file.stem != "data"  # The experiments' digest of their data.
        }
        figures[folder] = {
            name: {key: run[key] for key in run if key not in BULKY or (folder, name) in DRAWN}
            for name, run in sorted((figures.get(folder, {}) | found).items())
        }
    return figures


def redraw(page: str, figures: Figures) -> str:
    return TABLE.sub(lambda found: found[1] + markdown(TABLES[found[2]](figures)), page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="a folder per script")
    figures = collect(json.loads(FIGURES.read_bytes()), parser.parse_args().runs)
    FIGURES.write_text(json.dumps(figures, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
    for page in PAGES:
        page.write_text(redraw(page.read_text(encoding="utf-8"), figures), encoding="utf-8")
    draw_plots(figures["experiments"], FIGURES.parent)
    plot_trade_off(figures, FIGURES.parent / "trade-off.png")


if __name__ == "__main__":
    main()
