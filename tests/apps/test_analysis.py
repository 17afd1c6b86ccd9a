"""`hsk audit` and `hsk suggest`."""

import json
import re
from collections import Counter

import openpyxl
import pytest

from hsk_hf import Document, train
from hsk_hf.apps import suggest as suggestions
from hsk_hf.apps.audit import audit
from tests.helpers import LABELS, ROWS, TEXTS, TINY, table


@pytest.mark.slow
def test_an_audit_finds_planted_labels_and_copies(hsk, tmp_path):
    rows = [
        ["", "날씨"],
        *map(list, ROWS),
        [TEXTS[20].replace(" ", ""), LABELS[20]],
        [TEXTS[30], LABELS[31]],
    ]
    rows[5][1], rows[50][1] = LABELS[5], LABELS[50]
    (file := tmp_path / "a.tsv").write_text(
        "text\tlabel\n" + "".join(f"{x}\t{y}\n" for x, y in rows), "utf-8"
    )
    found = json.loads(hsk("audit", file, "--json", "--output", tmp_path / "suspects.xlsx").out)
    worst = {one["row"]: one["suggested"] for one in found["suspects"][:3]}
    assert worst == {6: LABELS[4], 51: LABELS[49], 103: LABELS[30]}
    assert (found["duplicates"], found["conflicts"]) == ([[22, 102], [32, 103]], [[32, 103]])
    assert 0.85 < found["macro_f1"]["low"] < found["macro_f1"]["mean"] < found["macro_f1"]["high"]
    assert {"label": LABELS[5], "mistaken_for": LABELS[4], "rows": 1} in found["confused"]
    assert found["learning_curve"][0]["macro_f1"] < found["learning_curve"][-1]["macro_f1"]
    sheet = openpyxl.load_workbook(tmp_path / "suspects.xlsx").active
    assert [cell.value for cell in sheet["A"]] == [
        "row",
        *(one["row"] for one in found["suspects"]),
    ]


def test_suggestions_are_uncertain_and_never_copies(hsk, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(suggestions, "CANDIDATES", 2)
    vague = [
        "그런 일이 있었다",
        "나는 모르겠어요",
        "안녕하세요 여러분",
        "책상 위의 연필",
        "그 사람이 갔다",
        "음 그렇구나",
    ]
    (file := tmp_path / "pool.txt").write_text("\n".join(pool := TEXTS + vague * 5), "utf-8")
    printed = hsk(
        "suggest", "--model", trained, "--input", file, "--rows", 3, "--format", "label-studio"
    )
    chosen = [task["data"] for task in json.loads(printed.out)]
    assert len({one["text"] for one in chosen} & set(vague)) == 3
    assert all(pool[one["row"] - 1] == one["text"] for one in chosen)


def test_a_random_sample_draws_rows_and_can_be_filled_in(hsk, tmp_path):
    (file := tmp_path / "a.txt").write_text("\n".join(pool := TEXTS + ["없음"] * 100), "utf-8")
    hsk("suggest", "--input", file, "--random", "--rows", 60, "--output", tmp_path / "a.xlsx")
    heading, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert heading == ("row", "text", "label")
    assert len({number for number, _, _ in rows}) == 60
    assert all((pool[number - 1], None) == (text, label) for number, text, label in rows)
    assert 20 < sum(text == "없음" for _, text, _ in rows) < 40


def test_suggestions_are_spread_over_the_kinds_of_text(loaded):
    found = suggestions.suggest(*loaded, list(map(Document, TEXTS)), 8)
    assert len(Counter(one.label for one in found)) == 4


@pytest.mark.slow
def test_an_audit_gives_the_scores_of_training_and_spares_a_class_of_one_row(tmp_path):
    data = table([*TEXTS[:24], "상담원이 전화를 끊었다."], [*LABELS[:24], "상담"])
    found = audit(data, base=TINY["base"])
    scores = train(data, tmp_path, base=TINY["base"])
    assert [found["macro_f1"][key] for key in ("mean", "low", "high")] == pytest.approx(
        [scores["macro_f1"], *scores["interval"]["macro_f1"]]
    )
    assert found["rare_labels"] == ["상담"]
    assert found["suspects"]
    assert "상담" not in [one["label"] for one in found["suspects"]]


@pytest.mark.parametrize("name", ["text", "jsonl", "csv", "html", "conll", "label-studio"])
def test_without_a_model_no_label_is_suggested(hsk, tmp_path, name):
    (file := tmp_path / "a.txt").write_text("\n".join(TEXTS[:4] * 3), "utf-8")
    printed = hsk("suggest", "--input", file, "--rows", 2, "--format", name).out
    assert sum(text.split()[0] in printed for text in TEXTS[:4]) >= 2
    assert not re.search("생활문화|스포츠|IT과학|경제|사회|세계|정치", printed)


def test_a_sheet_for_labelling_has_few_columns_and_a_dropdown(hsk, trained, tmp_path):
    (file := tmp_path / "a.txt").write_text("\n".join(TEXTS), "utf-8")
    hsk(
        "suggest", "--input", file, "--model", trained, "--rows", 3, "--output", tmp_path / "a.xlsx"
    )
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert next(book.active.values) == (
        "row",
        "text",
        "label",
        "hsk_checked",
        "evidence",
        "hsk_guess",
    )
    assert {name for (name,) in book["choices"].values} == set(LABELS)


@pytest.mark.parametrize(
    ("command", "name"),
    [("suggest", "a.xlsx"), ("suggest", "a.csv"), ("predict", "a.xlsx"), ("predict", "a.conllu")],
)
def test_a_model_is_not_scored_on_its_own_answers(hsk, trained, tmp_path, command, name):
    (file := tmp_path / "a.txt").write_text("\n".join(TEXTS[:4]), "utf-8")
    hsk(command, "--input", file, "--model", trained, "--output", tmp_path / name)
    assert "own guesses" in hsk("evaluate", tmp_path / name, "--model", trained, status=2).err
