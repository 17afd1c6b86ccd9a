"""The tables of docs/speed.md."""

from scripts.report.cells import Column, Figures, Rows, over_seeds, without_seeds


def _sections(figures: Figures, *names: str) -> Figures:
    """Return the rows of those of the benchmark's sections that have run."""
    return {row: x for name in names for row, x in figures["benchmark"].get(name, {}).items()}


def _rates(rates: Figures) -> dict[str, str]:
    kinds = ("headlines", "reviews", "documents")
    return {f"{k.title()}/s": f"{rates[k]:,.{0 if rates[k] >= 10 else 1}f}" for k in kinds}


def _costs(rates: Figures) -> dict[str, str]:
    return {
        "p50 / p99, ms": f"{rates['p50_ms']:.1f} / {rates['p99_ms']:.1f}",
        "Start, s": f"{rates['start_seconds']:.1f}",
        "Peak MB": f"{rates['peak_mb']:,.0f}",
    }


def analysis(figures: Figures) -> Rows:
    systems = figures["benchmark"].get("analysis", {})
    for name, rates in systems.items():
        stock = systems[name.replace("Our", "Stock")]
        ratios = (rates[kind] / stock[kind] for kind in ("headlines", "reviews", "documents"))
        against = {"Against stock": " / ".join(f"{ratio:.1f}×" for ratio in ratios)}
        yield {"System": name} | _rates(rates) | against | _costs(rates)


def classifiers(figures: Figures) -> Rows:
    for name, system in _sections(figures, "classifiers", "encoders").items():
        yield {"System": name} | _rates(system) | _costs(system)


def gains(figures: Figures) -> Rows:
    """Each system against the release's system of the same kind."""
    systems = figures["benchmark"].get("classifiers", {})
    titles = {"Headlines/s": "headlines", "Documents/s": "documents", "Latency, p50": "p50_ms"}
    earlier = next((name for name in systems if name.startswith("HS-K 0.")), None)
    for name in ("HS-K", "HS-K, labels only", "Exported", "Exported, labels only"):
        if name in systems and earlier:
            kind, comma, rest = name.partition(",")
            release = systems.get(f"{kind} {earlier.split()[1]}{comma}{rest}", systems[earlier])
            ratios = {k: f"{systems[name][key] / release[key]:.2f}×" for k, key in titles.items()}
            yield {f"Against {earlier}": name} | ratios


def eight_bits(figures: Figures) -> Rows:
    names = {"`news-topics`, on ynat": "ynat-exported", "`sentiment`, on nsmc": "nsmc-exported"}
    columns = {
        "Macro-F1, 32 bits": Column("exact_macro_f1", digits=2),
        "The package": Column("package_macro_f1", digits=2),
        "Exported": Column("macro_f1", digits=2),
        **{f"Same {name}": Column(f"same_{name}") for name in ("label", "phrases", "evidence")},
    }
    return without_seeds(over_seeds(figures["measure"], "Model", names, columns))


def _against_last(heading: str, unit: str, values: dict[str, float], digits: int) -> Rows:
    for name, value in values.items():
        ratio = value / list(values.values())[-1]
        yield {heading: name, unit: f"{value:,.{digits}f}", "Against the last row": f"{ratio:.2f}×"}


def start(figures: Figures) -> Rows:
    return _against_last("First answer", "Seconds", figures["benchmark"].get("start", {}), 1)


def parsers(figures: Figures) -> Rows:
    rates = figures["benchmark"].get("parsers", {})
    return _against_last("Parser", "Sentences/s", {k: v["sentences"] for k, v in rates.items()}, 0)


def server(figures: Figures) -> Rows:
    rates = figures["benchmark"].get("server", {})
    return _against_last("Route", "Headlines/s", dict(reversed(rates.items())), 0)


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
    return _time_and_memory("Job", _sections(figures, "exporting", "report", "reviews", "tools"))


def scaling(figures: Figures) -> Rows:
    return _time_and_memory("Prediction of", figures["benchmark"].get("scaling", {}))


def browser(figures: Figures) -> Rows:
    for name, seconds in figures["benchmark"].get("browser", {}).items():
        yield {"In the browser": name, "Seconds": f"{seconds:.2f}"}


def training(figures: Figures) -> Rows:
    jobs = _sections(figures, "busy", "training", "documents", "large")
    return _time_and_memory("`hsk train` on", jobs)


def processors(figures: Figures) -> Rows:
    sections = figures["benchmark"].get("processors", {})
    for name in dict.fromkeys(sections.values()):
        own = (f"`{section}`" for section, processor in sections.items() if processor == name)
        yield {"Processor": name, "Sections": ", ".join(own)}


TABLES = (
    processors,
    analysis,
    classifiers,
    gains,
    eight_bits,
    start,
    parsers,
    server,
    overload,
    tools,
    scaling,
    browser,
    training,
)
