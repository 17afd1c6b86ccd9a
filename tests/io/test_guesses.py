"""Our own outputs, read again: a guess is no label, and a correction is one."""

import json

import openpyxl
import pandas
import pytest

from hsk_hf import InputError
from hsk_hf.cli.output import FOR_LABELS
from hsk_hf.io.labels import given_labels, read_corpus
from hsk_hf.io.readers import read_documents
from hsk_hf.io.writers.tables import write_for_labelling
from hsk_hf.model.tasks import find_task
from hsk_hf.options import ReadOptions, TrainOptions
from hsk_hf.text.document import Document
from tests.helpers import python
from tests.io.test_readers import TEXTS, saved, workbook

CLASSES = ["+맛", "001", "값"]
GUESSES, OWN = ["+맛", "001", "+맛", "값"], ["+맛", "값", "001", "값"]
FORMATS = {name: f"a.{name}" for name in ("csv", "tsv", "xlsx", "jsonl", "json")}
FORMATS["label-studio"] = "tasks.json"


def documents(**columns):
    rows = pandas.DataFrame({"text": TEXTS, **columns})
    return list(read_documents(rows, ReadOptions(), []))


def predicted(rows):
    for document, guess in zip(rows, GUESSES, strict=True):
        document.label, document.score, document.unsure = guess, 0.8, False
        document.scores = dict.fromkeys(CLASSES, 0.1) | {guess: 0.8}
    return rows


def written(folder, form, rows):
    with (file := folder / FORMATS.get(form, "sheet.xlsx")).open("w", encoding="utf-8") as stream:
        if form == "suggest":
            write_for_labelling(rows, CLASSES, stream)
        else:
            FOR_LABELS[form](rows, stream)
    return file


def reopened(file):
    return list(read_documents(file, ReadOptions(), []))


def labels(file, **options):
    """Return each row's label or None, on which both entry points must agree."""
    given = given_labels("a", reopened(file), ReadOptions(**options), None)
    if any(given):
        corpus = read_corpus(file, ReadOptions(**options), [])
        assert list(zip(corpus.rows, corpus.labels, strict=True)) == [
            (number, names[0]) for number, names in enumerate(given, 1) if names
        ]
    else:
        with pytest.raises(InputError, match=r"guesses.*--label-column label|no row with both"):
            read_corpus(file, ReadOptions(**options), [])
    return [names[0] if names else None for names in given]


def edited(file, *changes):
    book = openpyxl.load_workbook(file)
    header = next(book.active.values)
    for row, column, value in changes:
        book.active.cell(row + 1, header.index(column) + 1).value = value
    book.save(file)
    return file


@pytest.mark.parametrize("form", [*FORMATS, "suggest"])
@pytest.mark.parametrize("second", [None, "csv", "jsonl", "label-studio"])
@pytest.mark.parametrize("heading", [None, "label", "분류"])
def test_only_the_users_labels_come_back(tmp_path, form, second, heading):
    rows = documents(**{heading: OWN, "score": [1, 2, 3, 4]} if heading else {})
    file = written(tmp_path, form, predicted(rows))
    if second:
        file = written(tmp_path, second, predicted(reopened(file)))
    assert labels(file) == (OWN if heading else [None] * 4)


@pytest.mark.parametrize("form", ["xlsx", "suggest"])
def test_a_corrected_cell_is_a_label(tmp_path, form):
    file = edited(written(tmp_path, form, predicted(documents())), (2, "label", "새 갈래"))
    assert labels(file) == [None, "새 갈래", None, None]
    file = edited(written(tmp_path, form, predicted(documents(label=OWN))), (1, "label", "값"))
    assert labels(file) == ["값", *OWN[1:]]
    file = edited(written(tmp_path, form, predicted(documents(별점=[5] * 4))), (1, "label", "값"))
    assert labels(file) == ["값", None, None, None]


def test_the_only_other_column_holds_labels_if_it_holds_the_classes(tmp_path):
    file = written(tmp_path, "csv", predicted(documents(갈래=OWN)))
    assert read_corpus(file, ReadOptions(), []).labels == OWN
    assert labels(written(tmp_path, "csv", predicted(documents(날=["월"] * 4)))) == [None] * 4


def test_a_guess_is_confirmed_by_a_mark_or_taken_on_purpose(tmp_path):
    file = written(tmp_path, "suggest", predicted(documents()))
    assert labels(file, label_column="label") == GUESSES
    assert read_corpus(file, TrainOptions(model_labelled=True), []).labels == GUESSES
    edited(file, (1, "hsk_checked", "ㅇ"), (2, "hsk_checked", "X"), (4, "hsk_checked", 1))
    assert labels(file) == ["+맛", None, None, "값"]
    frame = pandas.read_csv(written(tmp_path, "csv", predicted(documents())), dtype=str)
    for place in (1, -1):
        frame.insert(place % (frame.shape[1] + 1), "hsk_checked", [None, "O", None, None])
        frame.to_csv(tmp_path / "b.csv")
        assert labels(tmp_path / "b.csv") == [None, "001", None, None]
        del frame["hsk_checked"]


@pytest.mark.parametrize("mark", ["아니오", "틀림", "×", "Ｘ", "❌", "否", "?", "-"])
def test_a_mark_that_says_no_confirms_nothing(tmp_path, mark):
    file = written(tmp_path, "suggest", predicted(documents()))
    edited(file, (1, "hsk_checked", "예"), (2, "hsk_checked", mark))
    assert labels(file) == ["+맛", None, None, None]


@pytest.mark.parametrize("form", ["csv", "jsonl", "suggest"])
def test_an_output_that_pandas_saved_again(tmp_path, form):
    file = written(tmp_path, form, predicted(documents()))
    if form == "jsonl":
        frame = pandas.json_normalize(list(map(json.loads, file.read_text("utf-8").splitlines())))
    else:
        frame = (
            pandas.read_csv(file) if form == "csv" else pandas.read_excel(file, engine="calamine")
        )
    frame.loc[3, "label"] = "양"
    frame.to_parquet(tmp_path / "b.parquet")
    frame.astype({"label": object}).replace({"label": {"001": 1}}).to_excel(tmp_path / "b.xlsx")
    assert labels(tmp_path / "b.parquet") == labels(tmp_path / "b.xlsx") == [None] * 3 + ["양"]


def test_moved_columns_and_a_later_label_column(tmp_path):
    frame = pandas.read_csv(written(tmp_path, "csv", predicted(documents(label=OWN))), dtype=str)
    frame[["text", "label", *frame.columns.drop(["text", "label"])]].to_csv(tmp_path / "b.csv")
    assert labels(tmp_path / "b.csv") == OWN
    frame = frame.drop(columns="input_label").rename(columns={"label": "input_label"})
    frame.assign(label=OWN).to_csv(tmp_path / "b.csv")  # As `hsk label` writes its sheet.
    assert labels(tmp_path / "b.csv") == OWN


def test_corrections_of_several_labels_and_of_ratings(tmp_path):
    rows = predicted(documents())
    for document in rows:
        document.labels = [document.label]
    file = edited(written(tmp_path, "xlsx", rows), (1, "labels", "+맛|값"), (2, "label", "값"))
    corpus = read_corpus(file, ReadOptions(), [], find_task("multi-label"))
    assert corpus.labels == [("+맛", "값"), ("값",)]
    rows = [Document(text, "4", value=3.7, unsure=False, cells={"text": text}) for text in TEXTS]
    for form in ("xlsx", "suggest"):
        file = edited(written(tmp_path, form, rows), (3, "label", 2))
        assert read_corpus(file, ReadOptions(), [], find_task("regression")).labels == [2]
    assert labels(written(tmp_path, "jsonl", rows)) == [None] * 4


@pytest.mark.parametrize(
    ("header", "last"),
    [(["row", "text", "label", "evidence"], "국물이"), (["id", "text", "label", "fit"], 0.42)],
)
def test_sheets_from_before_guesses_were_recorded_need_their_column_named(tmp_path, header, last):
    rows = [[n, TEXTS[n], OWN[n], last] for n in range(4)]
    assert labels(file := workbook(tmp_path / "a.xlsx", [header, *rows])) == [None] * 4
    assert labels(file, label_column="label") == OWN


@pytest.mark.parametrize("heading", ["score", "fit", "evidence", "guess"])
def test_a_users_own_column_with_one_of_our_names_changes_nothing(tmp_path, heading):
    rows = [{"text": TEXTS[n], "label": OWN[n], heading: n} for n in range(4)]
    assert labels(saved(tmp_path / "a.json", json.dumps(rows))) == OWN


def test_cells_that_look_like_formulas_come_back_from_a_csv(tmp_path):
    texts = ["=1+1 행사", "'-' 그냥 그래요", "- 맛있다", "'따옴표'"]
    file = written(tmp_path, "csv", predicted(documents(text=texts)))
    assert "'=1+1" in file.read_text("utf-8")
    assert [(row.text, row.cells["label"]) for row in reopened(file)] == [
        *zip(texts, GUESSES, strict=True)
    ]
    assert reopened(saved(file, f"text,n\n{texts[1]},1\n"))[0].text == texts[1]


def test_given_labels_needs_no_torch():
    assert not python("import sys, hsk_hf.io.labels; print(int('torch' in sys.modules))")
