"""Time HS-K and its peers on the same texts, each in a fresh process, on an idle Linux machine.

Each section leaves its figures under --out and is not repeated. Compare figures within a section.
"""

import argparse
import json
from pathlib import Path

from scripts.benchmarks.browser import browser
from scripts.benchmarks.prediction import analysis, classifiers, parsers, scaling, start
from scripts.benchmarks.serving import overload, server
from scripts.benchmarks.tools import tools
from scripts.benchmarks.training import busy, documents, large, training
from scripts.runs import remember

SECTIONS = {
    section.__name__: section
    for section in (
        *(analysis, classifiers, start, parsers, server, overload, scaling, browser),
        *(training, documents, busy, large, tools),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve(), help="see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--release", type=lambda name: Path(name).resolve(), help="a checkout of 0.3 (4ccd3d7)"
    )
    parser.add_argument("--spacy-python", help="a Python that has spaCy's ko_core_news_lg")
    parser.add_argument(
        "--train-on",
        nargs="+",
        default=[f"ynat/train{size}.tsv" for size in ("-16-0", "-1000", "")],
        metavar="FILE",
    )
    arguments = parser.parse_args()
    arguments.out = arguments.out.resolve()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections:
        figures = remember(arguments.out / f"{name}.json", SECTIONS[name], arguments)
        print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
