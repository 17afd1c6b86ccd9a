"""Rows that lie in several files, deep in JSON, under two headers, or in markup."""

import json
import shutil
import zipfile

import pytest

from hsk_hf import InputError
from hsk_hf.io.readers import folder, read_documents
from hsk_hf.options import ReadOptions
from tests.helpers import ROOT
from tests.io.test_exports import table, texts
from tests.io.test_readers import PAIRS, TABBED, TEXTS, read, saved, workbook, zipped


def cells(source, **options):
    return [row.cells for row in read_documents(source, ReadOptions(**options), [])]


def test_a_folders_tables_are_read_in_order_by_our_own_readers(tmp_path):
    saved(tmp_path / "2월.csv", f'text,label\n"{TEXTS[0]}",001\n'.encode("cp949"))
    workbook(
        tmp_path / "10월.xlsx", [["제목 줄"], ["Label", "내용", "곳"], ["NA", TEXTS[1], "본점"]]
    )
    saved(tmp_path / "ab_test.jsonl", json.dumps({"text": TEXTS[2], "label": "01"}))
    for ignored in ("~$10월.xlsx", ".hidden.csv", "README.txt", "photo.png"):
        saved(tmp_path / ignored, "읽지 마세요")
    saved(tmp_path / "empty.csv", "")
    assert read(tmp_path) == [*zip(TEXTS, ["001", "NA", "01"], strict=False)]
    assert cells(tmp_path)[1] == {
        "text": TEXTS[1],
        "label": "NA",
        "곳": "본점",
        "file": "10월.xlsx",
    }
    saved(tmp_path / "가격표.csv", "품목,값\n국수,7000\n")
    with pytest.raises(InputError, match=r"가격표\.csv\) has no text column"):
        read(tmp_path)


def test_a_split_may_have_several_files_in_a_folder_of_its_own(tmp_path):
    for name in ("train/1.tsv", "train/2.tsv", "test/1.tsv"):
        saved(tmp_path / name, TABBED)
    assert (read(tmp_path), read(tmp_path, split="test")) == (PAIRS * 2, PAIRS)


def test_guesses_are_not_mixed_into_a_folder_of_labels(tmp_path):
    saved(tmp_path / "a.tsv", TABBED)
    saved(tmp_path / "b.csv", f"text,label,hsk_guess\n{TEXTS[1]},5,5\n")
    with pytest.raises(InputError, match="is an output of hsk"):
        read(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_TABLES", "MAX_FILES"])
def test_a_folder_of_too_many_files_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(folder, limit, 2)
    for name in "ab":
        saved(tmp_path / f"{name}.tsv", TABBED)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert read(tmp_path) == PAIRS * 2
    saved(tmp_path / "c.tsv", TABBED)
    with pytest.raises(InputError, match="limit of 2"):
        read(tmp_path)


ITEMS = [{"id": n, "say": text} for n, text in enumerate(TEXTS)]
NESTED = {
    "an envelope": {"message": "정상 처리", "total": 4, "items": ITEMS},
    "a deep envelope": {"response": {"head": {"code": 0}, "body": {"items": {"item": ITEMS}}}},
    "pages": [{"message": "OK", "data": ITEMS[:2]}, {"message": "OK", "data": ITEMS[2:]}],
    "fields": {"next": "b", "items": [{"top": {"by": "보리", "say": text}} for text in TEXTS]},
    "strings": {"id": 1, "tags": ["밥"], "lines": TEXTS},
    "rows under ids": {f"r{n}": {"text": text} for n, text in enumerate(TEXTS)},
    "pandas' split": {"columns": ["text"], "index": [0, 1, 2, 3], "data": [[x] for x in TEXTS]},
    "words": {
        "id": "a",
        "sentence": [{"form": x, "word": [{"form": w} for w in x.split()]} for x in TEXTS],
    },
    "replies": [{"text": text, "replies": [{"text": TEXTS[0]}] * 9} for text in TEXTS],
}


@pytest.mark.parametrize("name", NESTED)
@pytest.mark.parametrize("indent", [None, 1])
def test_the_rows_of_nested_json_are_the_objects_with_the_texts(tmp_path, name, indent):
    assert texts(saved(tmp_path / "a.json", json.dumps(NESTED[name], indent=indent))) == TEXTS


def test_nested_rows_keep_the_fields_around_them(tmp_path):
    documents = [
        {"about": {"title": "국수 가게 방문기", "stars": label}, "parts": [{"form": text}]}
        for text, label in PAIRS
    ]
    file = saved(tmp_path / "a.json", json.dumps({"title": "맛집 글 모음", "document": documents}))
    for column in (None, "form", "parts.form", "document.parts.form"):
        assert read(file, text_column=column, label_column="document.about.stars") == PAIRS
    assert texts(file, text_column="document.about.title") == ["국수 가게 방문기"] * 4
    with pytest.raises(InputError, match=r"no field 'document\.body'"):
        texts(file, text_column="document.body")


BODY = [[n, text, "여", 20 + n] for n, text in enumerate(TEXTS, 1)]
HEADERS = {
    "groups": [["번호", "내용", "손님", None], [None, None, "성별", "나이"]],
    "text below": [["번호", "응답", None, None], [None, "내용", "성별", "나이"]],
    "a line break": [["번호\n(자동)", "내용", "성별", "나이"]],
    "Qualtrics": [
        ["ResponseId", "Q1", "성별", "Q3"],
        ["Response ID", "음식이 어땠는지 적어 주세요.", "성별", "나이를 적어 주세요."],
        ['{"ImportId":"_recordId"}', *(f'{{"ImportId":"QID{n}"}}' for n in range(3))],
    ],
    "SurveyMonkey": [
        ["Respondent ID", "음식이 어땠나요?", "성별", "나이"],
        [None, "Open-Ended Response", "Response", "Response"],
    ],
}


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_header_of_several_rows(tmp_path, name, suffix):
    file = table(tmp_path / f"a{suffix}", [*HEADERS[name], *BODY])
    assert (texts(file), cells(file)[0]["성별"]) == (TEXTS, "여")


def test_merged_headings_and_repeated_ones(tmp_path):
    def merge(sheet):
        for cell_range in ("A1:A2", "B1:B2"):
            sheet.merge_cells(cell_range)

    rows = [["번호", "내용", "점심", "저녁"], [None, None, "값", "값"], *BODY]
    first = cells(workbook(tmp_path / "a.xlsx", rows, merge))[0]
    assert first == {"번호": 1, "내용": TEXTS[0], "점심 값": "여", "저녁 값": 21}
    first = cells(saved(tmp_path / "a.csv", "text,b_4,b,b,,column_5\n글,1,2,3,4,5\n"))[0]
    assert list(first.values()) == ["글", *"12345"]


def test_a_first_row_with_gaps_is_data(tmp_path):
    rows = [[None, "내용", "메모"], ["가", "좋아요", None], ["나", TEXTS[1], "단골"]]
    assert texts(table(tmp_path / "a.csv", rows)) == ["좋아요", TEXTS[1]]


@pytest.mark.parametrize("pages", [1, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: {"message": "조회를 정상적으로 마쳤습니다", "data": rows},
        lambda rows: {"response": {"header": {"resultMsg": "정상 처리"}, "body": {"items": rows}}},
    ],
)
def test_the_status_of_a_response_is_no_text(tmp_path, wrap, pages):
    line = json.dumps(wrap([{"cn": "늦게 왔다"}]))
    assert texts(saved(tmp_path / "a.jsonl", f"{line}\n" * pages)) == ["늦게 왔다"] * pages


def test_posts_keep_their_own_messages(tmp_path):
    posts = [{"message": text, "replies": [{"message": "저도 그랬어요"}]} for text in TEXTS]
    assert texts(saved(tmp_path / "a.json", json.dumps(posts))) == TEXTS


def test_several_fields_of_sentences_are_named(tmp_path):
    rows = [{"id": 1, "snippet": {"shown": text, "original": text}} for text in TEXTS]
    with pytest.raises(InputError, match=r"'snippet\.shown', 'snippet\.original'; choose"):
        texts(saved(tmp_path / "a.json", json.dumps(rows)))


def test_trees_are_no_column_of_a_mixed_folder(tmp_path):
    saved(tmp_path / "1.csv", "text\n비가 온다\n")
    saved(tmp_path / "2.conllu", "1\t눈\t눈\tNOUN\tNNG\t_\t0\troot\t_\t_\n")
    documents = read_documents(tmp_path, ReadOptions(), ())
    assert [row.other_cells for row in documents] == [{"file": "1.csv"}, {"file": "2.conllu"}]


def test_a_lone_answer_is_no_envelope(tmp_path):
    answer = {"text": "늦게 왔다", "labels": TEXTS, "evidence": [{"text": "늦게 왔다"}] * 3}
    assert texts(saved(tmp_path / "a.json", json.dumps(answer))) == ["늦게 왔다"]


@pytest.mark.parametrize("name", ["a.xls", "a.xlsx", "a.csv", "a"])
def test_a_workbook_is_known_by_its_content(tmp_path, name):
    workbook(tmp_path / "new.xlsx", [["text", "label"], *PAIRS])
    for source in (tmp_path / "new.xlsx", ROOT / "tests" / "io" / "reviews.xls"):
        assert read(shutil.copy(source, tmp_path / name)) == PAIRS


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [("text", "label"), *PAIRS]
    )
    files = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="a">{rows}</table:table>',
    }
    assert read(saved(tmp_path / "a.ods", zipped(files))) == PAIRS


def test_a_damaged_workbook_is_refused(tmp_path):
    file = workbook(tmp_path / "a.xlsx", [["text"], ["글"]])
    with zipfile.ZipFile(file) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    far = parts["xl/worksheets/sheet1.xml"].replace(b'"A2"', b'"XFD1048576"')
    for content in (file.read_bytes()[:900], zipped(parts | {"xl/worksheets/sheet1.xml": far})):
        with pytest.raises(InputError, match="damaged"):
            texts(saved(file, content))


def test_an_html_table_named_like_a_workbook(tmp_path):
    page = """<meta charset="euc-kr"><table><tr><td><table>
    <tr><th colspan=2>유월 후기</th></tr> <tr><th>분류</th><th>내용</th></tr>
    <tr><td rowspan=2>001</td><td><b>국물</b>이
       진해요<br>또 &lt;갈게요&gt;</td></tr> <tr><td>싱거워요</td></tr>
    </table></td></tr></table>"""
    file = saved(tmp_path / "a.xls", page.encode("cp949"))
    assert read(file) == [("국물이 진해요\n또 <갈게요>", "001"), ("싱거워요", "001")]
    assert read(saved(file, TABBED.encode("utf-16"))) == PAIRS


SEJONG = (
    "<!DOCTYPE tei.2>\n<tei.2>\n<teiHeader>\n<title>부엌 일기</title>\n</teiHeader>\n<text>\n{}"
)
TAGGED = [
    "BTAB0001-00001\t물이\t물/NNG + 이/JKS\nBTAB0001-00002\t끓는다.\t끓/VV + 는다/EF + ./SF\n",
    "BTAB0001-00003\t면을\t면/NNG + 을/JKO\nBTAB0001-00004\t넣자.\t넣/VV + 자/EF + ./SF\n",
]


@pytest.mark.parametrize(
    "content",
    [
        SEJONG.format("".join(f"<p>\n{words}</p>\n" for words in TAGGED)),
        SEJONG.format("<p>물이 끓는다.</p>\n<p>면을\n넣자.</p>\n</text>"),
        SEJONG.format(
            "; 물이 끓는다.\n(S\t(NP_SBJ 물/NNG)\n\t(VP 끓/VV))\n\n; 면을 넣자.\n(VP 넣/VV)"
        ),
        "".join(TAGGED),
    ],
    ids=["tagged", "raw", "parsed", "without markup"],
)
def test_the_sejong_corpus_gives_its_sentences(tmp_path, content):
    assert texts(saved(tmp_path / "a.txt", content.encode("utf-16"))) == [
        "물이 끓는다.",
        "면을 넣자.",
    ]


def test_the_only_column_of_korean_sentences_is_taken_and_named(tmp_path, caplog):
    caplog.set_level("INFO", "hsk_hf")
    rows = [[f"손님{n}", f"얼큰 해물 칼국수 {n}인분", text] for n, text in enumerate(TEXTS)]
    assert texts(table(tmp_path / "a.csv", [["별명", "상품", "후기글"], *rows])) == TEXTS
    assert "texts from '후기글'" in caplog.text
    with pytest.raises(InputError, match="--text-column"):
        texts(table(tmp_path / "a.csv", [["물음", "대답"], *zip(TEXTS, TEXTS[::-1], strict=True)]))


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("a.json", {"no_header": True}),
        ("a.xlsx", {"encoding": "cp949"}),
        ("a.tsv", {"split": "test"}),
        ("a.tsv", {"config": "ko"}),
        ("a.tsv", {"label_separator": ";"}),
    ],
)
def test_an_option_that_the_file_has_no_use_for_is_refused(tmp_path, name, option):
    saved(tmp_path / "a.tsv", TABBED)
    saved(tmp_path / "a.json", json.dumps([{"text": x, "label": y} for x, y in PAIRS]))
    workbook(tmp_path / "a.xlsx", [["text", "label"], *PAIRS])
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(tmp_path / name, **option)
