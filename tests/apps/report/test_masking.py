"""What a report's page must not hold. Every number and address here is made up."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsk_hf.apps.report.masking import mask_personal_data

PERSONAL = [
    *("010-2345-6789", "010.2345.6789", "010 2345 6789", "01023456789", "010 - 2345 - 6789"),
    *("011-234-5678", "(02) 234-5678", "031)234-5678", "070-2345-6789", "0507-1345-6789"),
    *("+82-10-2345-6789", "+821023456789", "+82 (0)10 2345 6789", "010ㅡ2345ㅡ6789", "1588-2345"),
    *("０１０－２３４５－６７８９", "공일공 이삼사오 육칠팔구", "0 1 0 2 3 4 5 6 7 8 9"),
    *("13823456789", "138 2345 6789", "+86 138-2345-6789", "0755-82345678", "+1 (415) 555-0134"),
    *("900214-1234567", "9002141234567", "900214 2234567", "900214-1******"),
    *("11010519900214123X", "110105 19900214 1234"),
    *("4111-1111-1111-1111", "5234 5678 9012 3456", "9410123456789012", "3782-822463-10005"),
    *("6212345678901234567", "5234-****-****-3456"),
    *(
        "kim.a+b@example.co.kr",
        "ｋｉｍ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        "kim @ example.com",
        "김가@example.com",
    ),
    *("kim(at)example.com", "kim골뱅이example닷컴", "kim%40example.com", "12345678@example.cn"),
]
HARMLESS = [
    *("2025-01-03", "2025.01.03 10:30", "20250103", "20250103103000", "2025.01.02~2025.02.03"),
    *("02.03.2025", "2021 2022 2023 2024", "1592-1598", "010", "v10.2.3", "02-03 1200"),
    *("15,000원", "1500-2000원", "1,023,456,789원", "15000000000원", "+10000000원", "13000000000"),
    *("1000 2000 3000 4000", "1600-1800", "주문 12345건", "3개@5000원", "10@2.50", "@kim 님"),
    *("2025010312345678", "주문번호 5234567890123456", "오류 코드 40000000"),
]


@pytest.mark.parametrize("data", PERSONAL)
def test_personal_data_is_masked_and_its_surroundings_stay(data):
    masked = "".join("*" if letter.isalnum() else letter for letter in data)
    assert mask_personal_data(f"2번 연락은 {data}로 3시에") == f"2번 연락은 {masked}로 3시에"


@pytest.mark.parametrize("text", HARMLESS)
def test_dates_prices_and_counts_stay(text):
    assert mask_personal_data(f"어제 {text} 확인") == f"어제 {text} 확인"


@given(st.lists(st.sampled_from([*PERSONAL, *HARMLESS, " ", "-", "😀", "İ"])).map("".join))
def test_masking_only_puts_stars_in_the_place_of_characters(text):
    assert all(new in (old, "*") for old, new in zip(text, mask_personal_data(text), strict=True))


def test_the_page_holds_plain_masked_texts_and_only_the_columns_that_are_asked_for(hsk, tmp_path):
    link = '<a href="mailto:hidden@example.com">메일</a>'
    text = f"&quot;{link}&quot; secret&#64;example.com 010-<b>2345</b>-6789<br>배송이 <b>늦어</b>요"
    row = {
        "text": text,
        "이름": "별명하나",
        "메모": "전화 01023456789",
        "담당": "clerk@example.com",
    }
    (file := tmp_path / "a.json").write_text(json.dumps([row, row]))
    command = ("report", "--input", file, "--by", "담당", "--keep", "메모", "--output", "-")
    page = hsk(*command).out
    assert not re.search("hidden@|secret|clerk|6789|별명하나", page)
    rows, about = map(json.loads, re.findall(r'-data">(.*?)</script>', page, re.DOTALL))
    shown = rows[0]["text"]
    assert shown == '"메일" ******@*******.*** ***-****-****\n배송이 늦어요'
    assert rows[0]["cells"] == {"메모": "전화 ***********", "담당": "*****@*******.***"}
    spans = {about["phrases"][number]: span for number, *span in rows[0]["analysis"]["phrases"]}
    assert shown[slice(*spans["배송"])] == "배송"
    assert not {"br", "quot", "example", "com"} & set(spans)
    words = list(re.finditer(r"\S+", shown))
    starts, ends = zip(*rows[0]["evidence"], strict=True)
    assert {*starts} <= {word.start() for word in words}
    assert {*ends} <= {word.end() for word in words}
    assert "secret@example.com 010-2345-6789" in hsk(*command, "--no-mask").out
