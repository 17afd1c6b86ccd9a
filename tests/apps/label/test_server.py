"""`hsk label`, as its page calls it."""

import json
from urllib.parse import urlsplit

import pytest

from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from tests.apps.label.harness import JSON, labelling
from tests.helpers import CLASSES, LABELS, NEW_LABELS, NEW_TEXTS, SAMPLE, TEXTS, wait_for

NAMES = [part for name in CLASSES for part in ("--name", name)]


@pytest.mark.slow
def test_two_tabs_a_kill_and_a_report(hsk, tmp_path):
    rows = [{"달": f"0{n % 2 + 1}/03/2025", "text": text} for n, text in enumerate(TEXTS)]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    command, given, guessed = (file, folder := tmp_path / "out", *NAMES, "--by", "달"), {}, 0
    assert "--date-order" in hsk("label", "--input", file, "--out", *command[1:], status=2).err
    command += ("--date-order=mdy",)
    with labelling(*command, umask=0o077) as server:
        ids = {entry["name"]: entry["id"] for entry in server.at_rest()["classes"]}
        shown = {tab: server.act("next", tab)["row"] for tab in "ab"}
        for step, tab in enumerate("ab" * 20):
            assert shown["a"]["number"] != shown["b"]["number"]
            number = shown[tab]["number"]
            given[number] = LABELS[number - 1]
            guessed += shown[tab]["guess"] == [ids[given[number]]]
            act = {"labels": {number: [ids[given[number]]]}, "request": str(step)}
            shown[tab] = (view := server.act("label", tab, **act))["row"]
        assert (len(given), guessed > 28) == (40, True)
        assert server.act("label", "b", **act)["undo"] == view["undo"]
        for action, classes in (("label", []), ("confirm", [ids["날씨"], ids["경제"]])):
            assert server.act(action, "late", labels={number: classes})["undo"] is None
        score = server.at_rest()["score"]["accuracy"]
        assert score["low"] < score["share"] <= score["high"]
        assert 25 < score["rows"] < 40
        second = hsk("label", "--input", file, "--out", folder, "--port", 0, status=2)
        assert "open in another" in second.err

        attempt = {"tab": "c", "labels": {shown["a"]["number"]: [ids["날씨"]]}}
        _, host, _, old_token, _ = urlsplit(server.url)
        other = host.replace("127.0.0.1", "other.example")
        for headers in (
            JSON | {"Origin": "https://other.example"},
            JSON | {"Origin": "http://127.0.0.1:1"},
            JSON | {"Host": other, "Origin": f"http://{other}"},
            {"Content-Type": "text/plain"},
        ):
            assert server.ask("/label", attempt, headers)[0] == 403
        for faulty in ({0: []}, {101: []}, {1: [999]}, {}, {"x": []}):
            server.act("correct", status=422, labels=faulty)
        assert server.state()["labelled"] == 40

    file.write_text(json.dumps(rows[::-1]))
    with labelling(*command, umask=0o077) as server:  # The first one was killed.
        for query in ("", "token=", "token=%ED%8B%80%EB%A6%BC", old_token):
            assert server.ask(f"/label?{query}", attempt)[0] == 403
            for route in ("/", "/state", "/rows", "/sheet.xlsx", "/report.html", "/missing"):
                assert server.ask(f"{route}?{query}")[0] == 403
        assert server.act("next")["row"]["text"] not in [TEXTS[number - 1] for number in given]
        expected = [(row["달"], row["text"], given.get(n)) for n, row in enumerate(rows, start=1)]
        assert server.sheet() == [("달", "text", "label"), *expected[::-1]]
        drawn, name = next(iter(given.items()))
        other = next(number for label, number in ids.items() if label != name)
        server.act("correct", labels={len(rows) + 1 - drawn: [ids[name], other]})
        server.act("train")
        wait_for(lambda: server.state()["job"]["stage"] not in ("training", "reporting"), 500)
        assert (job := server.state()["job"])["stage"] == "trained", job
        assert server.state()["score"]["accuracy"] == score
        validation = json.loads((folder / "model/results.json").read_bytes())["validation"]
        assert (validation["accuracy"], validation["rows"]) == (score["share"], score["rows"])
        assert f'"checked":{{"rows":{score["rows"]},' in server.get("/report.html").decode()
        assert [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077] == []
        view = server.act("label", labels={len(rows) + 1 - number: [ids["날씨"], ids["경제"]]})
        assert view["job"]["stage"] == "outOfDate"
        assert server.act("undo", event=view["undo"]["event"])["job"]["stage"] == "trained"
        server.process.terminate()
        assert server.process.wait() == 0
    assert [answer.label for answer in classify(*load(folder / "model"), NEW_TEXTS)] == NEW_LABELS


def test_what_it_cannot_use_is_refused_and_left_alone(hsk, tmp_path):
    def refusal(file, folder):
        return hsk("label", "--input", file, "--out", folder, "--port", 0, status=2).err

    (few := tmp_path / "few.txt").write_text("비가 온다\n" * 50, "utf-8")
    assert "too few rows" in refusal(few, tmp_path / "new")
    assert "already exists" in refusal(SAMPLE, tmp_path)
    (theirs := tmp_path / "choices.jsonl").write_text('{"mine": 1}\n{"cut')
    assert "not from hsk label" in refusal(SAMPLE, tmp_path)
    assert theirs.read_text() == '{"mine": 1}\n{"cut'
