"""Files as people save them give what clean ones give."""

import csv
import io
import json
import unicodedata

import openpyxl
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st

from hsk_hf import InputError
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.readers import read_documents
from hsk_hf.io.readers.text import records
from hsk_hf.options import ReadOptions

TEXTS = ['"좋다" 했다, 정말', "똠방각하; 별로다", '"끝나지 않은 인용', "NA", '닫는 인용"']
LABELS = ["001", "NA", "1.0", "부정", "001"]
ROWS = [["text", "label"], *map(list, zip(TEXTS, LABELS, strict=True))]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def written(rows=ROWS, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return stream.getvalue()


UNQUOTED = "".join("\t".join(row) + "\n" for row in ROWS)
FILES = {
    "clean.csv": written().encode(),
    "cp949.csv": written().encode("cp949"),
    "bom.csv": written().encode("utf-8-sig"),
    "utf16.txt": written(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian.tsv": ("\ufeff" + UNQUOTED).encode("utf-16-be"),
    "crlf.csv": written(lineterminator="\r\n").encode(),
    "semicolons.csv": written(delimiter=";").encode(),
    "empty-rows.csv": written([[], ROWS[0], ["", ""], *ROWS[1:3], [], *ROWS[3:], []]).encode(),
    "title.csv": written([["리뷰 모음", ""], ["", ""], *ROWS]).encode(),
    "title.tsv": ("리뷰 모음, 3월\n\n" + UNQUOTED).encode(),
    "headers.csv": written([[" Text ", "LABEL"], *ROWS[1:]]).encode(),
    "korean.csv": written([["본문", "분류"], *ROWS[1:]]).encode("cp949"),
    "unquoted.tsv": UNQUOTED.encode(),
    "label-first.tsv": "".join(f"{label}\t{text}\n" for text, label in ROWS).encode(),
    "quoted.tsv": written(delimiter="\t", quoting=csv.QUOTE_ALL).encode(),
    "tabs.txt": UNQUOTED.encode(),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig"),
    "lines.json": "\n".join(map(json.dumps, RECORDS)).encode(),
    "array.json": json.dumps(RECORDS, indent=1).encode(),
    "nested.json": json.dumps({"data": RECORDS}).encode(),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}).encode(),
}


def read(source, **options):
    return read_corpus(source, ReadOptions(**options), ["train"])


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_a_text_file(tmp_path, name):
    assert read(saved(tmp_path, name, FILES[name])) == Corpus(TEXTS, LABELS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp949", "utf-16"])
def test_a_file_longer_than_the_sample_that_shows_its_encoding(tmp_path, encoding):
    content = written([ROWS[0], *ROWS[1:] * 15_000]).encode(encoding)
    assert read(saved(tmp_path, "long.csv", content)).texts == TEXTS * 15_000


def test_the_encoding_can_be_named(tmp_path):
    file = saved(tmp_path, "chinese-excel.csv", written().encode("gb18030"))
    assert read(file, encoding="gb18030").texts == TEXTS
    with pytest.raises(InputError, match="--encoding"):
        read(file, encoding="utf-8")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["읽어 보세요"])
    sheet = book.create_sheet("자료")
    for row in [["리뷰 모음"], [], *ROWS, [12, 3]]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx") == Corpus([*TEXTS, "12"], [*LABELS, "3"])
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read(tmp_path / "book.xlsx")
    assert len(read(tmp_path / "book.xlsx", split="자료").texts) == 6


def test_datasets_keep_their_class_names(tmp_path):
    data = Dataset.from_dict({"title": TEXTS, "label": [1, 0, 1, 0, -1]})
    data = data.cast_column("label", ClassLabel(names=["하", "가"]))
    DatasetDict(train=data, test=data.select([0])).save_to_disk(tmp_path / "folder")
    data.to_parquet(tmp_path / "data.parquet")
    for source in (data, tmp_path / "folder", tmp_path / "data.parquet"):
        corpus = read(source)
        assert (corpus.labels, corpus.classes, corpus.skipped) == (
            ["가", "하"] * 2,
            ["하", "가"],
            1,
        )
    assert read(tmp_path / "folder", split="test").texts == TEXTS[:1]
    with pytest.raises(InputError, match="has the splits train, test"):
        read(tmp_path / "folder", split="dev")


@given(
    st.lists(st.lists(st.text('가a",;\t\n '), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter):
    lines = io.StringIO(written(rows, delimiter=delimiter))
    assert [cells for _, cells in records(lines, delimiter, 2, quoting=True)] == rows


@given(st.lists(st.lists(st.text('가a", '), min_size=2, max_size=2), max_size=6))
def test_quotes_never_merge_the_rows_of_an_unquoted_tsv(rows):
    lines = ["\t".join(row) + "\n" for row in rows]
    assert [number for number, _ in records(lines, "\t", 2, quoting=False)] == [
        *range(1, len(rows) + 1)
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_quoted_tsv_cell_may_hold_a_line_break(tmp_path, order):
    rows = [row[::order] for row in (ROWS[0], ["첫 줄\n둘째 줄", "가"], ["끝", "나"])]
    file = saved(tmp_path, "pandas.tsv", written(rows, delimiter="\t"))
    assert read(file).texts == ["첫 줄\n둘째 줄", "끝"]


def test_rows_that_are_left_out_are_reported(tmp_path, caplog):
    corpus = read(saved(tmp_path, "gaps.csv", "text,label\n좋다,1\n,1\n싫다,\n싫다\n좋다,1\n"))
    assert (corpus.texts, corpus.skipped) == (["좋다", "좋다"], 3)
    assert "1 row (line 3) without text" in caplog.text
    assert "2 rows (line 4, line 5) without a label" in caplog.text


def test_labels_that_look_alike_are_one_label(tmp_path):
    rows = [ROWS[0], ["a", "부정 "], ["b", unicodedata.normalize("NFD", "부정")]]
    assert read(saved(tmp_path, "mac.csv", written(rows))).classes == ["부정"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "글,종류\n좋다,1\n",
            "'글', '종류'; choose with --text-column and --label-column",
        ),
        ("a.csv", "text,label\n좋다, 정말,1\n", "line 2: 3 cells under 2 headings"),
        ("a.csv", "text,label\n", "no row with both"),
        ("a.csv", "\n\n", "is empty"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": [1, 2]}\n', "it has several labels"),
        ("a.xlsx", "text,label\n", "not an Excel workbook"),
        ("a.parquet", "text,label\n", "not a Parquet file"),
        ("a.txt", "좋다\n싫다\n", "no label column"),
        pytest.param(
            "a.tsv", "text\tlabel\n" + "가" * 250_001 + "\t1\n", "line 2: the text has", id="long"
        ),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, name, content))


def test_columns_can_be_named(tmp_path):
    file = saved(tmp_path, "a.csv", "제목 줄\n글,종류,text\n좋다,1,x\n")
    assert read(file, text_column="글", label_column="종류") == Corpus(["좋다"], ["1"])


def test_plain_text_is_a_text_per_line(tmp_path):
    file = saved(tmp_path, "a.txt", '좋다, 정말\n\n"싫다\n{웃음} 그래\n')
    found = [one.text for one in read_documents(file, ReadOptions(), [])]
    assert found == ["좋다, 정말", '"싫다', "{웃음} 그래"]
