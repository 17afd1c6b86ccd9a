"""Time HS-K and its peers on the same texts, each in a fresh process, on an idle Linux machine.

Each section leaves its figures under --out and is not repeated. Compare figures within a section.
`--prepare` does the work that is not timed, and so may run while the machine is busy.
"""

import argparse
import json
import os
import re
import time
from pathlib import Path

from scripts.benchmarks.browser import browser, report, reviews
from scripts.benchmarks.prediction import (
    analysis,
    classifiers,
    encoders,
    exporting,
    parsers,
    prepare,
    scaling,
    start,
)
from scripts.benchmarks.serving import overload, server
from scripts.benchmarks.tools import tools
from scripts.benchmarks.training import busy, documents, large, training
from scripts.runs import remember

SECTIONS = {
    section.__name__: section
    for section in (
        *(exporting, classifiers, server, parsers, scaling, start, encoders, overload, analysis),
        *(tools, training, report, reviews, browser, documents, busy, large),
    )
}
SLOW = ("documents", "busy", "large")  # They run only if they are named.


def processor() -> str:
    """Return the processor's name, its usable cores, and the instructions that matter here."""
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    kinds = {
        "avx2": "AVX2",
        "avx512f": "AVX-512",
        "avx512_vnni": "VNNI",
        "avx_vnni": "VNNI",
        "avx512_bf16": "bf16",
        "amx_bf16": "AMX",
    }
    features = dict.fromkeys(kinds[x] for x in kinds if x in fields.get("flags", "").split())
    model = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    cores = f"{len(os.sched_getaffinity(0))} cores"
    return f"{fields.get('model name')} ({', '.join([model, cores, *features])})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve(), help="see docs/results.md")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    parser.add_argument(
        "--sections", nargs="+", choices=SECTIONS, default=[x for x in SECTIONS if x not in SLOW]
    )
    parser.add_argument("--prepare", action="store_true", help="build the peers, and time nothing")
    parser.add_argument(
        "--release", type=lambda name: Path(name).resolve(), help="a checkout of 0.3 (4ccd3d7)"
    )
    parser.add_argument("--spacy-python", help="a Python that has spaCy's ko_core_news_lg")
    parser.add_argument(
        "--train-on",
        nargs="+",
        default=[f"ynat/train{size}.tsv" for size in ("-16-0", "-1000")],
        metavar="FILE",
    )
    arguments = parser.parse_args()
    arguments.out = arguments.out.resolve()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.prepare:
        return prepare(arguments)
    record = arguments.out / "processors.json"
    for name in arguments.sections:
        file, began = arguments.out / f"{name}.json", time.perf_counter()
        processors = json.loads(record.read_bytes()) if record.exists() else {}
        if not file.exists():
            processors[name] = processor()
        figures = remember(file, SECTIONS[name], arguments)
        record.write_text(json.dumps(processors))
        seconds = round(time.perf_counter() - began)
        print(
            json.dumps({name: figures, "processor": processors.get(name), "seconds": seconds}),
            flush=True,
        )


if __name__ == "__main__":
    main()
