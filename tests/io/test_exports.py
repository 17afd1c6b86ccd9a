"""What forms, chats and programs export."""

import csv
import datetime
import json

import pytest

from hsk_hf import InputError
from hsk_hf.io.readers import read_documents
from hsk_hf.options import ReadOptions
from tests.io.test_readers import PAIRS, TEXTS, read, saved, workbook

QUESTIONS = ["응답 시각", "어느 지점을 다녀오셨는지 골라 주세요", "음식이 어땠는지 적어 주세요."]
ANSWERS = [[datetime.datetime(2025, 5, n, 12), "본점", f"{x}\n끝"] for n, x in enumerate(TEXTS, 1)]


def table(path, rows):
    if path.suffix == ".xlsx":
        return workbook(path, rows)
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return path


def texts(file, **options):
    return [one.text for one in read_documents(file, ReadOptions(**options), [])]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("first", [0, 1], ids=["with times", "without"])
@pytest.mark.parametrize("note", ["", "\n(선택)"])
def test_a_forms_questions_are_its_header(tmp_path, caplog, name, first, note):
    rows = [row[first:] for row in ([*QUESTIONS[:2], QUESTIONS[2] + note], *ANSWERS)]
    assert texts(table(tmp_path / name, rows), text_column=3 - first) == [x[2] for x in ANSWERS]
    assert not caplog.text


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "first", [[ANSWERS[0][0], "분점", "좋아요"], [None, "분점", "조금 더 빨리 보내 주세요"]]
)
def test_a_first_answer_is_not_taken_for_a_header(tmp_path, name, first):
    with pytest.raises(InputError, match="looks like data"):
        texts(table(tmp_path / name, [first, *ANSWERS]), text_column=3)


@pytest.mark.parametrize("first", [["미상", "분점", "국이 다 식었다"], ["", "분점", "왜 안 와요?"]])
def test_a_doubtful_header_is_named(tmp_path, caplog, first):
    texts(table(tmp_path / "a.csv", [first, *ANSWERS]), text_column=3)
    assert first[2] in caplog.text


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("key", ["stars", "body"])
def test_rows_whose_fields_are_all_nested(tmp_path, rows, key):
    lines = [json.dumps({"data": {"body": x}, "tags": {key: y}}) for x, y in PAIRS[:rows]]
    file = saved(tmp_path / "a.jsonl", "\n".join(lines))
    assert read(file, text_column="data.body", label_column=f"tags.{key}") == PAIRS[:rows]


@pytest.mark.parametrize(("name", "index"), [("a.json", "abcd"), ("a.jsonl", "0123")])
def test_the_columns_that_pandas_writes(tmp_path, name, index):
    columns = [dict(zip(index, cells, strict=True)) for cells in zip(*PAIRS, strict=True)]
    file = saved(tmp_path / name, json.dumps({"text": columns[0], "label": columns[1]}))
    assert read(file) == PAIRS


LONG = "메뉴 : 국밥, 수육\n\n[참고] 둘 다 맛있어요"
CHATS = {
    "pc": f"""점심 님과 카카오톡 대화
저장한 날짜 : 2025-06-03 09:00:00

--------------- 2025년 5월 31일 토요일 ---------------
보리님이 들어왔습니다.운영정책을 위반한 메시지로 신고 접수 시 이용에 제한이 있을 수 있습니다.
[보리] [오후 12:30] {LONG}
수수님이 나갔습니다.
--------------- 2025년 6월 1일 일요일 ---------------
[[총무] 조, 팥] [오전 12:05] 저는 별로
""",
    "pc, in English": f"""--------------- Saturday, May 31, 2025 ---------------
[보리] [12:30 PM] {LONG}
--------------- Sunday, June 1, 2025 ---------------
[[총무] 조, 팥] [00:05] 저는 별로""",
    "android": f"""점심 3 님과 카카오톡 대화
저장한 날짜 : 2025년 6월 3일 오전 9:00


2025년 5월 31일 오후 12:29
2025년 5월 31일 오후 12:29, 보리님이 수수님을 초대했습니다.
2025년 5월 31일 오후 12:30, 보리 : {LONG}

2025년 6월 1일 오전 12:05
2025년 6월 1일 오전 12:05, [총무] 조, 팥 : 저는 별로
""",
    "ios": f"""Talk_2025.6.3 09:00-1.txt
저장한 날짜 : 2025. 6. 3. 09:00

2025년 5월 31일 토요일
2025. 5. 31. 오후 12:30, 보리 : {LONG}
2025. 5. 31. 오후 12:31: 수수님이 나갔습니다.

2025년 6월 1일 일요일
2025. 6. 1. 00:05, [총무] 조, 팥 : 저는 별로
""",
    "mac": f"""Date,User,Message
2025-05-31 12:30,"보리","{LONG}"
2025-05-31 12:31,"수수","수수님이 나갔습니다."
2025-06-01 00:05,"[총무] 조, 팥","저는 별로"
""",
}


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_gives_its_messages_with_date_and_sender(tmp_path, name):
    content = CHATS[name].replace("\n", "\r\n").encode("utf-8-sig")
    file = saved(tmp_path / ("a.csv" if name == "mac" else "a.txt"), content)
    found = [
        (one.text, *one.other_cells.values()) for one in read_documents(file, ReadOptions(), [])
    ]
    assert found == [
        (LONG, "2025-05-31 12:30", "보리"),
        ("저는 별로", "2025-06-01 00:05", "[총무] 조, 팥"),
    ]


def test_a_diary_is_no_chat(tmp_path):
    lines = ["2025년 5월 31일 토요일", "[날씨] 맑음"]
    assert texts(saved(tmp_path / "a.txt", "\n".join(lines))) == lines
