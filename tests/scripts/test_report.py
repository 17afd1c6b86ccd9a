"""The docs' tables are what the recorded figures give."""

import json

import pytest

from scripts.report import __main__ as report
from scripts.report import results


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_no_table_differs_from_the_figures(page):
    written = page.read_text(encoding="utf-8")
    assert report.redraw(written, json.loads(report.FIGURES.read_bytes())) == written


def test_a_row_gives_the_mean_and_deviation_of_its_own_runs():
    scores = {"ynat-1": 0.7, "ynat-2": 0.8, "ynat-3": 0.9, "ynat-1000-1": 0.1, "nsmc-1": 0.5}
    figures = {"measure": {name: {"macro_f1": score} for name, score in scores.items()}}
    page = report.redraw("<!-- table headline -->\nold\n<!-- end -->", figures)
    assert page.splitlines()[3:] == [
        "| News headlines, 1,000 rows | 1 | 10.0 |  |",
        "| News headlines, 36,547 rows | 3 | 80.0 ± 10.0 |  |",
        "| Film reviews, 30,000 rows | 1 | 50.0 |  |",
        "<!-- end -->",
    ]


def test_every_table_stands_in_one_page():
    pages = "".join(page.read_text(encoding="utf-8") for page in report.PAGES)
    assert sorted(name for _, name in report.TABLE.findall(pages)) == sorted(report.TABLES)


def test_new_runs_replace_those_of_their_name_and_keep_the_rest(tmp_path):
    (tmp_path / "measure").mkdir()
    (tmp_path / "measure" / "ynat-1.json").write_text('{"macro_f1": 0.123456789}')
    old = {"measure": {"ynat-1": {"macro_f1": 0.5}, "ynat-2": {"macro_f1": 0.6}}}
    assert report.collect(old, tmp_path)["measure"] == {
        "ynat-1": {"macro_f1": 0.12346},
        "ynat-2": {"macro_f1": 0.6},
    }


def test_only_a_run_that_is_drawn_keeps_its_curves(tmp_path):
    run = {"macro_f1": 0.5, "history": [{"step": 1}]}
    kept = report.collect({"experiments": {"paper-1": run, "paper-2": run}}, tmp_path)
    assert kept["experiments"] == {"paper-1": run, "paper-2": {"macro_f1": 0.5}}


def test_a_change_gains_the_mean_of_what_each_set_gains_with_it():
    scores = {"a-nothing-1": 0.8, "a-layer-1": 0.7, "b-nothing-1": 0.5, "b-layer-1": 0.52}
    keys = ("score", "respaced")
    runs = {name: dict.fromkeys(keys, score) for name, score in scores.items()}
    (row,) = results.mechanisms({"mechanisms": runs})
    assert (row["Macro-F1"], row["Worst set"], row["Best set"]) == ("-4.0", "-10.0", "+2.0")
