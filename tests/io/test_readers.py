"""Files as they are published: without headers, packed, nested, in folders, and out of Excel."""

import csv
import datetime
import gzip
import io
import json
import re
import uuid
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from hsk_hf import InputError
from hsk_hf.io.labels import read_corpus
from hsk_hf.io.readers import folder, read_documents
from hsk_hf.io.readers.text import records
from hsk_hf.model.tasks import find_task
from hsk_hf.options import ReadOptions

TEXTS = [
    "국물이 진하고, 따뜻해요",
    "면이 다 불어서 왔네요",
    "양이 넉넉해서 또 시켜요",
    "너무 짜서 남겼어요",
]
LABELS = ["5", "1", "5", "2"]
PAIRS = list(zip(TEXTS, LABELS, strict=True))
TABBED = "document\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in PAIRS)


def read(source, task=None, splits=("train",), **options):
    corpus = read_corpus(source, ReadOptions(**options), splits, find_task(task))
    return list(zip(corpus.texts, corpus.labels, strict=True))


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


@pytest.mark.parametrize("mark", ["\t", "|", ";"])
def test_a_file_without_a_header_is_read_by_numbers_or_refused(tmp_path, mark):
    file = saved(tmp_path / "a.txt", "".join(f"{label}{mark}{text}\n" for text, label in PAIRS))
    assert read(file, no_header=True, text_column=2, label_column=1) == PAIRS
    with pytest.raises(InputError, match=r"국물이 진하고.*--no-header"):
        read(file, text_column=2, label_column=1)
    with pytest.raises(InputError, match="--no-header"):
        read(file)


def test_commas_between_labels_do_not_split_a_tsv(tmp_path):
    file = saved(
        tmp_path / "a.tsv", "".join(f"{n}\t{x}\t1,{n},7,9\n" for n, x in enumerate(TEXTS, 2))
    )
    found = read(file, "multi-label", no_header=True, text_column=2, label_column=3)
    assert found[0] == (TEXTS[0], ("1", "2", "7", "9"))


def test_a_number_is_a_name_where_a_column_has_it(tmp_path):
    file = saved(tmp_path / "a.tsv", TABBED.replace("document\tlabel", "0\t1"))
    assert read(file, text_column="0", label_column="1") == PAIRS


def test_fasttext_lines(tmp_path):
    file = saved(tmp_path / "a.txt", "".join(f"__label__{label} {text}\n" for text, label in PAIRS))
    assert read(file) == PAIRS
    assert read(saved(file, "__label__가 __label__나 글\n"), "multi-label") == [
        ("글", ("가", "나"))
    ]


def test_the_english_column_is_never_taken_in_silence(tmp_path):
    rows = "".join(f"{label}\tIt was fine.\t{text}\n" for text, label in PAIRS)
    file = saved(tmp_path / "a.tsv", "label\tsentence\tko\n" + rows)
    with pytest.raises(InputError, match="'sentence' is not Korean, but 'ko' is"):
        read(file)
    assert read(file, text_column="ko") == PAIRS


def test_the_only_other_column_holds_the_labels_unless_it_numbers_the_rows(tmp_path):
    assert read(saved(tmp_path / "a.tsv", TABBED.replace("label", "Mood"))) == PAIRS
    with pytest.raises(InputError, match="no label column"):
        read(saved(tmp_path / "a.tsv", TABBED.replace("label", "id")))


def test_the_only_other_column_is_no_label_if_it_holds_dates(tmp_path):
    with pytest.raises(InputError, match="only the dates in '작성일'"):
        read(saved(tmp_path / "a.csv", "작성일,text\n2025-01-03,좋아요\n2025-01-04,싫어요\n"))
    assert read(saved(tmp_path / "a.tsv", TABBED.replace("label", "스타일"))) == PAIRS


def test_nested_fields_and_joined_columns(tmp_path):
    rows = [
        {"title": "제목", "body": text, "labels": {"stars": int(label)}} for text, label in PAIRS
    ]
    file = saved(tmp_path / "a.json", json.dumps(rows))
    found = read(file, text_column=["title", "body"], label_column="labels.stars")
    assert found == [(f"제목\n{text}", label) for text, label in PAIRS]
    with pytest.raises(InputError, match=r"--label-column labels\.stars"):
        read(file)


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as folder:
        for name, content in files.items():
            folder.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_a_zip_file_that_does_not_declare_the_encoding_of_its_names(tmp_path, encoding):
    names = {"PP": "칭찬".encode(encoding), "NN": "불만".encode(encoding)}
    stand_ins = {key: key.ljust(len(name), "_") for key, name in names.items()}
    content = zipped({f"{stand_ins['PP']}/1.txt": "친절해요", f"{stand_ins['NN']}/1.txt": "늦어요"})
    for key, name in names.items():
        content = content.replace(stand_ins[key].encode(), name)
    assert read(saved(tmp_path / "a.zip", content)) == [("늦어요", "불만"), ("친절해요", "칭찬")]


def test_archives_are_what_they_hold_up_to_a_limit(tmp_path, monkeypatch):
    files = [
        saved(tmp_path / "a.tsv.gz", gzip.compress(TABBED.encode("cp949"))),
        saved(tmp_path / "a.zip", zipped({"자료/a.tsv": TABBED, "__MACOSX/._a.tsv": "x"})),
    ]
    for file in files:
        assert read(file) == PAIRS
        with pytest.raises(InputError, match="cannot unpack"):
            read(saved(tmp_path / f"cut-{file.name}", file.read_bytes()[:40]))
    monkeypatch.setattr(folder, "MAX_UNPACKED_BYTES", 50)
    for file in files:
        with pytest.raises(InputError, match="more than the limit"):
            read(file)


def test_a_folder_with_a_file_for_each_split(tmp_path):
    saved(tmp_path / "ratings_train.txt", TABBED)
    saved(tmp_path / "ratings_test.txt", TABBED.replace("요", "다"))
    saved(tmp_path / "README.md", "# 자료")
    assert read(tmp_path) == PAIRS
    assert read(tmp_path, splits=["test"])[0][0].endswith("다")


def test_a_folder_for_each_class(tmp_path):
    for number, (text, label) in enumerate(PAIRS):
        saved(tmp_path / label / f"{number}.txt", text + "\n")
    assert sorted(read(tmp_path)) == sorted(PAIRS)


@pytest.mark.parametrize("text", ["배송 빠름~^^", "굿", "짱짱", "좋음ㅋ", "별루", "..같다."])
def test_valid_utf_8_is_utf_8(tmp_path, text):
    (found,) = read_documents(saved(tmp_path / "a.txt", text), ReadOptions(), [])
    assert found.text == text


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
@pytest.mark.parametrize("text", ["좋아요", "..ㅠㅠ;;", "`` FACE를 샀다", "똠방각하"])
def test_a_short_file_in_another_encoding(tmp_path, text, encoding):
    (row,) = read_documents(saved(tmp_path / "a.txt", text.encode(encoding)), ReadOptions(), [])
    assert row.text == text


def test_cells_are_what_excel_shows(tmp_path):
    def format_cells(sheet):
        sheet.merge_cells("B2:B3")
        sheet["B5"].number_format = "000"

    day = datetime.date(2025, 3, 1)
    rows = [
        ["text", "label", "day"],
        ["가_x000D_\n나", "밥", day],
        ["다"],
        ["라", "#N/A"],
        ["마", 1],
    ]
    file = workbook(tmp_path / "a.xlsm", rows, format_cells)
    assert read(file) == [("가\n나", "밥"), ("다", "밥"), ("마", "001")]
    assert str(next(read_documents(file, ReadOptions(), [])).cells["day"]) == "2025-03-01"


def test_a_mostly_empty_column_does_not_hide_the_header(tmp_path):
    rows = [["갈래", "손님", "답"], ["밥", TEXTS[0], "네"], *(["밥", text] for text in TEXTS[1:])]
    with pytest.raises(InputError, match="'갈래', '손님', '답'"):
        read(file := workbook(tmp_path / "a.xlsx", rows))
    assert len(read(file, text_column=2, label_column=1)) == 4


def test_parquet_with_float_labels_and_odd_columns(tmp_path):
    odd = {
        "tags": pa.array([[("k", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
        "key": pa.array([uuid.UUID(int=7).bytes] * 2, pa.uuid()),
    }
    parquet.write_table(
        pa.table({"text": TEXTS[:2], "label": [0.0, 1.0], **odd}), tmp_path / "a.parquet"
    )
    assert [label for _, label in read(tmp_path / "a.parquet")] == ["0", "1"]
    assert next(read_documents(tmp_path / "a.parquet", ReadOptions(), [])).cells["key"].int == 7


def test_a_cell_of_many_lines_is_not_scanned_again_for_each(monkeypatch):
    scanned, compile_pattern = [], re.compile

    class Counting:
        def __init__(self, pattern):
            self.findall = (compiled := compile_pattern(pattern)).findall
            self.fullmatch = lambda text: scanned.append(len(text)) or compiled.fullmatch(text)

    lines = ['"시작\n', *['""줄""\n'] * 2000, '끝",1\n']
    with monkeypatch.context() as patched:
        patched.setattr(re, "compile", Counting)
        ((_, cells),) = records(lines, ",", 2, quoting=True)
    assert cells[0].count("\n") == 2001
    assert sum(scanned) < 3 * len("".join(lines))


def write_delimited(delimiter, encoding, **dialect):
    def write(path, rows):
        with path.open("w", encoding=encoding, newline="") as stream:
            csv.writer(stream, delimiter=delimiter, **dialect).writerows([["text", "label"], *rows])

    return write


def records_of(rows):
    return [{"text": text, "label": label} for text, label in rows]


WRITERS = {
    "a.csv": write_delimited(",", "utf-8"),
    "semicolons.csv": write_delimited(";", "cp949"),
    "a.tsv": write_delimited("\t", "utf-16", quoting=csv.QUOTE_ALL),
    "a.json": lambda path, rows: path.write_text(json.dumps(records_of(rows))),
    "a.jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, records_of(rows)))),
    "a.parquet": lambda path, rows: parquet.write_table(
        pa.Table.from_pylist(records_of(rows)), path
    ),
    "a.xlsx": lambda path, rows: workbook(path, [["text", "label"], *rows]),
    "a.zip": lambda path, rows: path.write_bytes(zipped({"a.json": json.dumps(records_of(rows))})),
}
cells = st.text('가나 a1",;|\t\n', max_size=8).map(lambda inner: f"글{inner}끝")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=40)
@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=40))
def test_random_tables_come_back_from_every_format(tmp_path_factory, name, rows):
    WRITERS[name](file := tmp_path_factory.getbasetemp() / name, rows)
    assert read(file) == rows
