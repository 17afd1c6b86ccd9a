"""How long a large report takes to write, and how long its reader waits in a real browser."""

import argparse
import json
import random
import shutil
import time

from scripts.benchmarks.processes import HSK, launch, write_rows
from scripts.runs import Figures, read_cells

ROWS, REVIEWS = 20_000, (25_000, 100_000)
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def report(arguments: argparse.Namespace) -> Figures:
    files = "--input", write_rows(arguments, ROWS), "--output", arguments.out / "report.html"
    return {
        f"`report`, {ROWS:,} headlines": launch(*HSK, "report", "--model=news-topics", *files).cost
    }


def reviews(arguments: argparse.Namespace) -> Figures:
    """Reviews of goods and of films, each once, with a month for each."""
    texts = [
        x
        for name in ("shopping", "nsmc")
        for x in read_cells(arguments.data / name / "train.tsv")[0]
    ]
    texts, file, jobs = (
        random.Random(0).sample(texts, REVIEWS[-1]),
        arguments.out / "reviews.jsonl",
        {},
    )
    commands = {"predict": [".jsonl"], "report": [".html", "--by=date"]}
    for count in REVIEWS:
        rows = ({"text": x, "date": f"2025-{1 + at % 12:02}"} for at, x in enumerate(texts[:count]))
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        for command, (suffix, *flags) in commands.items():
            files = "--input", file, "--output", arguments.out / f"answers{suffix}"
            done = launch(*HSK, command, "--model=sentiment", *files, *flags)
            jobs[f"`{command}`, {count:,} reviews"] = done.cost
    return jobs


def browser(arguments: argparse.Namespace) -> Figures:
    """On the page that the section `report` left."""
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=offline
        )
        page = chromium.new_page()
        actions = {
            "Opening the page": lambda: page.goto((arguments.out / "report.html").as_uri()),
            "The first search": lambda: page.locator("#search").fill("정부"),
            "Another search": lambda: page.locator("#search").fill("우승"),
            "Clearing the search": lambda: page.locator("#search").fill(""),
            "A click on a key phrase": lambda: page.locator("#phrases .chip").first.click(),
        }
        figures = {}
        for name, action in actions.items():
            began = time.perf_counter()
            action()
            page.evaluate(PAINTED)
            figures[name] = time.perf_counter() - began
    return figures
