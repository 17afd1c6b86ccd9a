"""What `--output` touches, and what a table holds."""

import csv
import datetime
import json
import os
import resource
import stat
import subprocess

import openpyxl
import pytest

from tests.helpers import CLASSES, HSK, NEW_LABELS, NEW_TEXTS, SAMPLE, TINY, flags


def test_the_output_keeps_its_mode_and_spares_a_file_named_like_a_partial_one(
    hsk, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (source := tmp_path / "out.partial").write_text("비가 온다\n", encoding="utf-8")
    (tmp_path / "out").touch(0o600)
    hsk("predict", "--input", "~/out.partial", "--output", "~/out")
    assert source.read_text(encoding="utf-8") == "비가 온다\n"
    assert "비가 온다" in (tmp_path / "out").read_text(encoding="utf-8")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_after_a_late_fault_the_finished_rows_are_kept_under_a_free_name(hsk, trained, tmp_path):
    (tmp_path / "in.tsv").write_text(
        "text\tid\n" + f"{NEW_TEXTS[0]}\t1\n" * 2000 + "비\t2\t3\n", "utf-8"
    )
    (tmp_path / "out.csv.partial").write_text("mine")
    command = "predict", "--input", tmp_path / "in.tsv", "--model", trained
    said = hsk(*command, "--output", tmp_path / "out.csv", status=2).err
    assert "out.csv.2.partial" in said
    assert NEW_LABELS[0] in (tmp_path / "out.csv.2.partial").read_text(encoding="utf-8")
    assert (tmp_path / "out.csv.partial").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")  # noqa: PTH110
def test_a_full_disk_gets_one_line(hsk, tmp_path):
    assert "No space left" in hsk("predict", "비", "--output", "/dev/full", status=2).err
    done = subprocess.run(
        [HSK, "train", SAMPLE, "--out", tmp_path, "--max-steps", "2"],
        capture_output=True,
        encoding="utf-8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000,) * 2),
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert done.stderr.splitlines()[-1].startswith("hsk: error: cannot write")


def test_a_table_keeps_the_users_columns_in_order_and_with_their_types(hsk, trained, tmp_path):
    row = {"day": datetime.date(2025, 3, 1), "본문": NEW_TEXTS[0], "label": 3, "evidence": "'=1+1"}
    book = openpyxl.Workbook()
    for cells in (list(row), list(row.values()), [None, "=1+1 비", 2.5, "#N/A "]):
        book.active.append(cells)
    book.active["B3"].data_type = "s"
    book.save(tmp_path / "in.xlsx")
    for name in ("out.xlsx", "out.csv"):
        command = "predict", "--input", tmp_path / "in.xlsx", "--model", trained
        hsk(*command, "--output", tmp_path / name)
    header, first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    ours = ["label", "score", "top_phrase", "phrases", "importance", "hsk_evidence", "unsure"]
    theirs, scores = (
        ["day", "본문", "input_label", "evidence"],
        [f"score_{name}" for name in CLASSES],
    )
    assert [cell.value for cell in header] == theirs + ours + scores
    assert (first[0].is_date, first[0].number_format, first[2].value) == (True, "yyyy-mm-dd", 3)
    assert (second[1].value, second[1].data_type) == ("=1+1 비", "s")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        found, _ = csv.DictReader(stream)
    assert list(found) == [*theirs, "text", *ours, *scores]
    assert (found["day"], found["text"], found["label"]) == (
        "2025-03-01",
        NEW_TEXTS[0],
        NEW_LABELS[0],
    )
    assert found["score"] == found[f"score_{NEW_LABELS[0]}"]


@pytest.mark.slow
def test_control_characters_reach_no_terminal_sheet_or_page(hsk, tmp_path):
    labels = ["\x1b[31m빨강", "\x9b파랑\u202e"] * 3 + ["\x07하나"]
    rows = [
        {"text": f"\x1b]0;{n}\x07 비 {n}", "label": x, "\x1b[35m열": "\x1b[1m"}
        for n, x in enumerate(labels)
    ]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    model = ("--model", tmp_path / "model")
    runs = [
        hsk("train", file, "--out", model[1], "--max-steps", 2, *flags(TINY)),
        hsk("evaluate", file, *model),
    ]
    runs.append(hsk("train", file, "--out", tmp_path / "new", "--label-column", "x", status=2))
    runs.append(hsk("report", "--input", file, *model, "--output", "-", "--by", "\x1b[35m열"))
    for form in ("text", "jsonl", "csv", "html", "conll", "label-studio"):
        runs.append(hsk("predict", "--input", file, *model, "--format", form))
    assert not set("\x1b\x07\x9b\u202e") & set("".join(one.out + one.err for one in runs))
    assert r"\x07하나" in runs[0].err
    hsk("predict", "--input", file, *model, "--output", tmp_path / "out.xlsx")
