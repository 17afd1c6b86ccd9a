"""`hsk label`, as its page calls it."""

import contextlib
import io
import json

import openpyxl
import pytest

from hsk_hf.inference import predict
from hsk_hf.saving.loading import load
from tests.apps.label.harness import JSON, labelling
from tests.helpers import CLASSES, LABELS, NEW_LABELS, NEW_TEXTS, SAMPLE, TEXTS, wait_for

NAMES = [part for name in CLASSES for part in ("--name", name)]


@pytest.mark.slow
def test_two_tabs_a_kill_and_a_report(hsk, tmp_path):
    rows = [{"달": f"2025-0{n % 2 + 1}", "text": text} for n, text in enumerate(TEXTS)]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    command, given, guessed = (file, tmp_path / "out", *NAMES, "--by", "달"), {}, 0
    with labelling(*command) as server:
        shown = {tab: server.act("next", tab)["row"] for tab in "ab"}
        ids = {one["name"]: one["id"] for one in server.state()["classes"]}
        for tab in "ab" * 20:
            assert shown["a"]["number"] != shown["b"]["number"]
            number = shown[tab]["number"]
            given[number] = LABELS[number - 1]
            guessed += shown[tab]["guess"] == ids[given[number]]
            shown[tab] = server.act("label", tab, row=number, classes=[ids[given[number]]])["row"]
        assert (len(given), guessed > 28) == (40, True)
        estimate = wait_for(lambda: server.state()["estimate"])
        assert estimate["low"] < estimate["accuracy"] <= estimate["high"]
        assert estimate["rows"] < 20
        assert (
            "open in another"
            in hsk("label", "--input", *command[:1], "--out", command[1], "--port", 0, status=2).err
        )

        attempt = {"tab": "c", "row": shown["a"]["number"], "classes": [ids["날씨"]]}
        port = server.url.rpartition(":")[2]
        for headers in (
            JSON | {"Origin": "https://other.example"},
            JSON | {"Origin": "http://127.0.0.1:1"},
            JSON | {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
            {"Content-Type": "text/plain"},
        ):
            assert server.ask("/label", attempt, headers)[0] == 403
        assert server.ask("/state", None, {"Host": "other.example"})[0] == 403
        for faulty in ({"row": 0}, {"row": 101}, {"classes": [999]}, {"classes": []}, {"row": "x"}):
            server.act("label", status=422, **attempt | faulty)
        assert server.state()["labelled"] == 40

    with labelling(*command) as server:  # The first one was killed.
        assert server.act("next")["row"]["number"] not in given
        with contextlib.closing(server.send("/sheet.xlsx")) as connection:
            sheet = openpyxl.load_workbook(io.BytesIO(connection.getresponse().read())).active
        expected = [(row["달"], row["text"], given.get(n)) for n, row in enumerate(rows, start=1)]
        assert list(sheet.values) == [("달", "text", "label"), *expected]
        server.act("train")
        wait_for(lambda: server.state()["job"]["stage"] not in ("training", "reporting"), 500)
        assert server.state()["job"] == {"stage": "trained", "error": "", "has_report": True}
        with contextlib.closing(server.send("/report.html")) as connection:
            assert connection.getresponse().read().decode().count('"given":[') == 40
    assert [one["label"] for one in predict(*load(tmp_path / "out/model"), NEW_TEXTS)] == NEW_LABELS


def test_what_it_cannot_use_is_refused_and_left_alone(hsk, tmp_path):
    def refusal(file, folder):
        return hsk("label", "--input", file, "--out", folder, "--port", 0, status=2).err

    (few := tmp_path / "few.txt").write_text("비가 온다\n" * 50, "utf-8")
    assert "too few rows" in refusal(few, tmp_path / "new")
    assert "already exists" in refusal(SAMPLE, tmp_path)
    (theirs := tmp_path / "choices.jsonl").write_text('{"mine": 1}\n{"cut')
    assert "not from hsk label" in refusal(SAMPLE, tmp_path)
    assert theirs.read_text() == '{"mine": 1}\n{"cut'
