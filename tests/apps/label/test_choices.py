"""A labelling folder, resumed with files as people change them."""

import hashlib
import io
import json
import logging
import os
import resource
import shutil
import time
from collections import Counter

import openpyxl
import pytest

from hsk_hf import InputError
from hsk_hf.apps.label.choices import Refusal
from hsk_hf.apps.label.journal import FILE
from hsk_hf.apps.label.sheets import download
from hsk_hf.errors import WriteError
from hsk_hf.io.labels import Name
from tests.apps.label.harness import documents_of, labels_of, resume, write_csv
from tests.helpers import FIXTURES

TEXTS = ["택배가 늦어요", "뚜껑이 깨졌어요", "값이 비싸요", "상자가 젖었어요"]


class Job:
    def __init__(self, root):
        self.root, self.folder = root, root / "out"

    def file(self, *labels, texts=TEXTS, name="texts.csv"):
        cells = [*labels, *[""] * len(texts)]
        return write_csv(self.root / name, zip(texts, cells, strict=False))

    def open(self, file, **options):
        self.source = file
        self.choices = resume(file, self.folder, "배송", "품질", "가격", **options)
        return labels_of(self.choices)

    def label(self, row, name):
        return self.choices.label({row: [self.choices.state.numbers[name]]}, "a")

    def download(self, name="labels.xlsx"):
        (self.root / name).write_bytes(download(self.choices, documents_of(self.source)))
        return self.root / name


@pytest.fixture
def job(tmp_path, caplog):
    caplog.set_level(logging.INFO, "hsk_hf")
    return Job(tmp_path)


def correct(sheet, row, label, hours_from_now=0):
    book = openpyxl.load_workbook(sheet)
    book.active.cell(row + 2, book.active.max_column).value = label
    book.save(sheet)
    os.utime(sheet, (saved := time.time() + 3600 * hours_from_now, saved))


def test_a_tab_undoes_its_own_acts_and_after_a_restart_any_tab_can(job):
    job.open(file := job.file("품질"))
    choices, (quality, delivery, _) = job.choices, job.choices.state.classes
    choices.label({1: [delivery, quality]}, "a")
    choices.rename(delivery, Name("배달"), "b")
    merge = choices.merge(quality, delivery, "a")
    late = choices.label({2: [quality]}, "a")  # From a tab that has not heard of the merger.
    for event, tab in ((late, "b"), (merge, "a")):
        with pytest.raises(Refusal, match="cannotUndo"):
            job.choices.undo(event, tab)
    assert job.open(file) == ["배달", "배달", "배달", ""]
    job.choices.undo(late, "new"), job.choices.undo(merge, "new")
    assert job.open(file) == ["품질", "배달|품질", "", ""]
    assert [name.label for name in job.choices.state.classes.values()] == ["품질", "배달", "가격"]
    with pytest.raises(Refusal, match="nameTaken"):
        job.choices.add_class(Name("배달"), "a")


def test_redo_restores_what_was_undone_until_a_new_act(job):
    job.open(file := job.file())
    first, second = job.label(0, "배송"), job.label(0, "품질")
    job.choices.undo(second, "a"), job.choices.undo(first, "a")
    assert (labels_of(job.choices)[0], job.choices.last_undone("b")) == ("", None)
    job.choices.redo(first, "a")
    assert job.open(file)[0] == "배송"
    job.choices.redo(second, "b")
    assert (labels_of(job.choices)[0], job.choices.last_undone("b")) == ("품질", None)
    job.choices.undo(second, "b"), job.choices.label({1: []}, "b")
    with pytest.raises(Refusal, match="cannotUndo"):
        job.choices.redo(second, "b")


@pytest.mark.parametrize("act", ["rename", "merge", "drop"])
def test_undo_never_leaves_two_classes_of_one_name(job, act):
    job.open(job.file())
    choices, (delivery, quality, _) = job.choices, job.choices.state.classes
    more = {"rename": [Name("배달")], "merge": [quality], "drop": []}[act]
    event = getattr(choices, act)(delivery, *more, "a")
    choices.add_class(Name("배송"), "b")
    with pytest.raises(Refusal, match="nameNowTaken"):
        choices.undo(event, "a")


def test_a_dropped_class_frees_its_rows_and_stays_dropped(job):
    job.open(file := job.file("배송", "배송|품질", "가격"))
    event = job.choices.drop(job.choices.state.numbers["배송"], "a")
    assert job.open(file) == ["", "품질", "가격", ""]
    job.choices.undo(event, "a")
    assert labels_of(job.choices) == ["배송", "배송|품질", "가격", ""]


def test_a_class_keeps_its_key_whatever_happens_to_the_others(job):
    job.open(job.file())
    choices, (delivery, quality, price) = job.choices, job.choices.state.classes
    mistake, packing = choices.add_class(Name("오타"), "a"), choices.add_class(Name("포장"), "b")
    choices.undo(mistake, "a"), choices.merge(delivery, quality, "a")
    service = choices.add_class(Name("상담"), "a")
    assert [choices.state.keys[x] for x in (quality, price, packing, service)] == list("2356")


def test_the_sample_is_of_the_files_rows_however_the_labels_were_chosen(job):
    """Every row that ends in 0 or 1 is labelled first, as hard rows are. They are a fifth."""
    texts = [f"{number}번 후기 {number % 10}" for number in range(1500)] + ["없음"] * 500
    job.open(file := job.file(*["배송", "배송", *[""] * 8] * 150, texts=texts))
    choices = job.choices
    assert len(choices.sample()) < 10
    for group in list(filter(choices.is_open, choices.order))[:300]:
        job.label(choices.rows[group][0], "품질")
    drawn = Counter({choices.text_of(group): rows for group, rows in choices.sample().items()})
    assert sum(drawn[x] for x in drawn if x[-1] in "01") / drawn.total() == pytest.approx(
        0.15, 0.25
    )
    assert drawn["없음"] / drawn.total() == pytest.approx(0.25, 0.25)
    job.open(job.file(texts=[x.text for x in documents_of(file)][::-1]))
    assert {job.choices.text_of(x): rows for x, rows in job.choices.sample().items()} == drawn


def test_a_class_that_another_tab_has_used_is_not_undone(job):
    job.open(job.file())
    added = job.choices.add_class(Name("포장"), "a")
    assert job.choices.last_act("a") == added
    job.choices.label({3: [added]}, "b")
    assert job.choices.last_act("a") is None


def test_labels_follow_texts_that_are_sorted_added_removed_and_put_back(job, caplog):
    job.open(job.file())
    job.label(0, "배송"), job.label(2, "가격")
    assert job.open(job.file(texts=["새 글", *TEXTS[::-1]])) == ["", "", "가격", "", "배송"]
    assert job.open(job.file(texts=TEXTS[1::2])) == ["", ""]
    assert "keeps the labels of 2 texts" in caplog.text
    job.label(0, "품질")
    assert job.open(job.file()) == ["배송", "품질", "가격", ""]
    with pytest.raises(InputError, match="labels of other texts"):
        job.open(job.file("호평", texts=["배우가 훌륭해요"]))


def test_copies_share_their_label_and_rows_without_text_get_none(job, caplog):
    texts = ["그냥 그래요", "그냥  그래요", "<b>그냥</b> 그래요", " ", "<br>", "늦어요", "늦어요"]
    assert (
        job.open(job.file("가격", "품질", "품질", "배송", texts=texts)) == ["품질"] * 3 + [""] * 4
    )
    assert "left the labels of 1 row (1)" in caplog.text
    job.label(5, "배송")
    assert job.open(job.source) == ["품질"] * 3 + ["", "", "배송", "배송"]
    correct(sheet := job.download(), 1, "가격")
    assert job.open(sheet)[:3] == ["가격"] * 3


def test_a_files_new_labels_are_taken_over_once(job, caplog):
    job.open(job.file())
    job.label(3, "배송")
    assert job.open(job.file("배송", "불량", "가격|품질")) == ["배송", "불량", "가격|품질", "배송"]
    assert "took over the labels of 3 rows" in caplog.text
    job.choices.rename(job.choices.state.numbers["불량"], Name("파손"), "a")
    before = (job.folder / FILE).read_bytes()
    assert job.open(job.source) == ["배송", "파손", "가격|품질", "배송"]
    assert (job.folder / FILE).read_bytes() == before
    assert job.open(job.file("불량", "불량", "가격|품질"))[0] == "파손"


@pytest.mark.parametrize("saved_as_csv", [False, True])
def test_a_corrected_sheet_changes_only_what_was_corrected(job, caplog, saved_as_csv):
    job.open(original := job.file("배송", "배송", "배송"))
    sheet = job.download()
    job.label(1, "품질"), job.label(3, "배송")
    correct(sheet, 2, "가격", hours_from_now=1)
    if saved_as_csv:
        sheet = write_csv(
            job.root / "saved.csv", ([x.text, x.cells["label"]] for x in documents_of(sheet))
        )
    assert job.open(sheet) == (expected := ["배송", "품질", "가격", "배송"])
    assert "took over the labels of 1 row" in caplog.text
    assert "left the labels of 1 row (2)" in caplog.text
    assert job.open(original) == expected
    resorted = job.file("배송", "배송", "배송", texts=TEXTS[2::-1], name="sorted.csv")
    assert job.open(resorted) == expected[2::-1]
    job.open(original), job.label(2, "품질")
    assert job.open(sheet)[2] == "품질"


@pytest.mark.parametrize(("hours_from_now", "expected"), [(-1, "품질"), (1, "가격")])
def test_of_a_correction_and_a_choice_the_later_stands(job, hours_from_now, expected):
    job.open(job.file("배송"))
    correct(sheet := job.download(), 0, "가격", hours_from_now)
    job.label(0, "품질")
    assert job.open(sheet)[0] == expected


def test_a_new_sheet_can_put_back_an_earlier_label_whatever_the_options(job):
    file = write_csv(job.root / "a.csv", ([text, "배송"] for text in TEXTS), ("리뷰", "유형"))
    job.open(file, text_column="리뷰", label_column="유형")
    job.label(0, "품질")
    correct(sheet := job.download(), 0, "배송")
    assert job.open(sheet, text_column="리뷰", label_column="유형") == ["배송"] * 4


@pytest.mark.parametrize(("heading", "names"), [("별점", ()), ("label", ("배송", "가격"))])
def test_a_column_about_another_matter_gives_no_classes_unless_it_is_named(job, heading, names):
    file = write_csv(job.root / "a.csv", zip(TEXTS, "5115", strict=True), ("리뷰", heading))
    for given in (names, ()):
        choices = resume(file, job.folder, *given)
        assert tuple(name.label for name in choices.state.classes.values()) == names
    assert labels_of(resume(file, job.folder, label_column=heading)) == list("5115")


def test_an_import_that_a_full_disk_cut_short_is_done_again(job):
    job.open(job.file())
    before, file = (job.folder / FILE).read_bytes(), job.file("배송", "불량")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 80, limits[1]))
    try:
        with pytest.raises(WriteError):
            job.open(file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (job.folder / FILE).read_bytes() == before
    assert job.open(file) == ["배송", "불량", "", ""]


def test_a_kill_at_any_point_of_an_import_loses_nothing(job):
    job.open(file := job.file("배송", "불량"))
    content = (job.folder / FILE).read_bytes()
    for size in range(0, len(content), 23):
        (job.folder / FILE).write_bytes(content[:size])
        assert job.open(file) == job.open(file) == ["배송", "불량", "", ""]
        assert len(job.choices.state.classes) == 4


@pytest.mark.parametrize("line", ["[", "3", "{}", '{"kind": "label", "labels": [[1, 2]]}'])
def test_a_damaged_folder_is_refused(job, line):
    job.open(job.file())
    with (job.folder / FILE).open("a") as file:
        print(line, file=file)
    with pytest.raises(InputError, match="damaged"):
        job.open(job.source)


def test_any_text_can_be_stored(job):
    texts = ["\ud800 깨진 글", "줄\u2028바꿈\r\n\x85\x00", '"\\']
    (file := job.root / "a.json").write_text(json.dumps([{"text": text} for text in texts]))
    job.open(file)
    for row in range(3):
        job.label(row, "품질")
    assert job.open(file) == ["품질"] * 3


def test_guesses_are_neither_taken_over_nor_left_in_the_sheet(job):
    rows = [[text, 5, "배송", None, "배송"] for text in TEXTS]
    rows[0][3], rows[1][2] = "O", "품질"
    heading = "text", "score", "label", "hsk_checked", "hsk_guess"
    assert job.open(write_csv(job.root / "a.csv", rows, heading)) == ["배송", "품질", "", ""]
    values = list(openpyxl.load_workbook(io.BytesIO(job.download().read_bytes())).active.values)
    assert values[0] == ("text", "score", "label")
    assert [row[2] for row in values[1:]] == ["배송", "품질", None, None]


def stored(name, tmp_path):
    """Return a copy of a fixture's folder, its rows, and each text's labels."""
    folder = shutil.copytree(FIXTURES / name / "out", tmp_path / "out")
    rows = [
        list(document.cells.values()) for document in documents_of(FIXTURES / name / "texts.csv")
    ]
    expected = json.loads((FIXTURES / name / "expected.json").read_text("utf-8"))
    labels = {row["text"]: "|".join(row["labels"]) for row in expected["rows"] if row["labels"]}
    return folder, rows, labels, expected


@pytest.mark.parametrize("name", ["labelling-1", "labelling-2"])
def test_a_released_folder_opens_whole(name, tmp_path):
    folder, rows, labels, expected = stored(name, tmp_path)
    for _ in range(2):
        choices = resume(FIXTURES / name / "texts.csv", folder)
        assert labels_of(choices) == [labels.get(text, "") for text in choices.texts]
        state = choices.state
        assert dict(state.classes.values()) == expected["descriptions"]
        assert list(state.classes) == [x["id"] for x in expected["state"]["classes"]]
        for groups, key in ((state.skipped, "skipped"), (state.random, "random")):
            assert sorted(choices.rows[group][0] + 1 for group in groups) == expected[key]
    file = write_csv(tmp_path / "a.csv", sorted(row[1:] for row in rows))
    choices = resume(file, folder)
    assert labels_of(choices) == [labels.get(text, "") for text in choices.texts]


NEW_ROW = ["19", "손잡이가 편해요", ""]
CHANGES = {
    "appended": lambda rows: [*rows, NEW_ROW],
    "inserted": lambda rows: [*rows[:5], NEW_ROW, NEW_ROW, *rows[5:]],
    "sorted and extended": lambda rows: sorted([*rows, NEW_ROW], key=lambda row: row[1]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_format_1_folder_opens_with_a_changed_file(change, tmp_path):
    folder, rows, labels, _ = stored("labelling-1", tmp_path)
    file = write_csv(tmp_path / "a.csv", CHANGES[change](rows), ("id", "text", "label"))
    choices = resume(file, folder)
    assert labels_of(choices) == [labels.get(text, "") for text in choices.texts]


def test_a_format_1_folder_of_a_csv_with_escaped_formulas_opens(job):
    texts = ["'-_- 늦어요", *TEXTS]
    heading, rows = ("text", "label", "hsk_guess"), ([text, "기타", "기타"] for text in texts)
    digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()
    events = [
        {"kind": "start", "format": 1, "texts": digest},
        {"kind": "class", "name": ["배송", ""]},
        {"kind": "label", "rows": [[0, [1]]], "random": False},
    ]
    job.folder.mkdir()
    (job.folder / FILE).write_text("".join(json.dumps(event) + "\n" for event in events))
    assert job.open(write_csv(job.root / "a.csv", rows, heading)) == ["배송", "", "", "", ""]
    assert job.choices.texts[0] == "-_- 늦어요"


def test_in_format_1_a_skip_left_the_label_and_an_undo_could_be_repeated(job):
    events = [
        {
            "kind": "start",
            "format": 1,
            "texts": hashlib.sha256(json.dumps(TEXTS).encode()).hexdigest(),
        },
        {"kind": "class", "name": ["배송", ""]},
        *({"kind": "label", "rows": [x], "random": False} for x in ([0, [1]], [0, []], [1, [1]])),
        *[{"kind": "undo", "event": 4}] * 2,
    ]
    job.folder.mkdir()
    (job.folder / FILE).write_text("".join(json.dumps(event) + "\n" for event in events))
    assert job.open(job.file()) == ["배송", "", "", ""]
    job.choices.label({0: []}, "a")
    assert job.open(job.source) == [""] * 4


def test_a_format_1_folder_whose_order_is_lost_is_refused_unless_its_report_has_it(tmp_path):
    folder, rows, labels, _ = stored("labelling-1", tmp_path)
    file = write_csv(tmp_path / "a.csv", sorted(row[1:] for row in rows[1:]))
    before = (folder / FILE).read_bytes()
    with pytest.raises(InputError, match="once with the file as it was"):
        resume(file, folder)
    assert (folder / FILE).read_bytes() == before
    lines = ",\n".join(json.dumps({"text": row[1]}, separators=",:") for row in rows)
    (folder / "report.html").write_text(f'<script id="rows-data">[\n{lines}]</script>\n')
    choices = resume(file, folder)
    assert labels_of(choices) == [labels.get(text, "") for text in choices.texts]
