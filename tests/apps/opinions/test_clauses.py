import pytest
from hypothesis import given, settings

from hsk_hf.apps.opinions.clauses import MAX_UNITS, clauses_of, content_words
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers import KiwiAnalyzer
from tests.helpers import ANY_TEXT


def clauses(text):
    return clauses_of(analyze([text], KiwiAnalyzer())[0])


def said(text):
    return [f"{'+'.join(clause.targets)}–{clause.predicate}" for clause in clauses(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("화면은 밝은데 배터리가 빨리 닳아요.", ["화면은 밝은데", "배터리가 빨리 닳아요."]),
        ("국물이진하고면도쫄깃해요", ["국물이진하고", "면도쫄깃해요"]),
        ("포장 꼼꼼함 색상 예쁨", ["포장 꼼꼼함", "색상 예쁨"]),
        ("조용한 객실\n넓은 주차장", ["조용한 객실", "넓은 주차장"]),
        ("오래 앉아 있으면 허리가 아프지 않아요", ["오래 앉아 있으면 허리가 아프지 않아요"]),
        ("진동이 없어서 마음에 들어요", ["진동이 없어서 마음에 들어요"]),
        ("<b>음질</b>이 좋고 값도 싸요", ["음질</b>이 좋고", "값도 싸요"]),
        ("... !!", []),
    ],
)
def test_a_text_is_cut_where_a_verb_ends_a_clause(text, expected):
    assert [text[clause.start : clause.end] for clause in clauses(text)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("어제부터 알림이 안 와요", "알림–안 오다"),
        ("지문 인식이 되지 않습니다", "지문 인식–안 되다"),
        ("지문인식이 안돼요", "지문 인식–안 되다"),
        ("글씨를 읽을 수가 없어요", "글씨–못 읽다"),
        ("침대가 편하지 않은 것 같아요", "침대–안 편하다"),
        ("택배가 너무 늦게 왔어요", "택배–늦다"),
        ("택배가 늦게 오지는 않았어요", "택배–안 오다"),
        ("코팅이 쉽게 벗겨져요", "코팅–벗겨지다"),
        ("건전지가 금방 닳네요", "건전지–금방 닳다"),
        ("빠른 답변 감사합니다", "답변–빠르다"),
        ("색상이 마음에 들어요", "색상–마음에 들다"),
        ("정말 짜증이 나요", "–짜증나다"),
        ("맛있어요", "맛–있다"),
        ("맛이 있어요", "맛–있다"),
        ("맛잇어요", "맛–있다"),
        ("만두가 맛있어요", "만두–맛있다"),
        ("위치와 전망이 훌륭합니다", "위치+전망–훌륭하다"),
        ("마감 최악", "마감–최악"),
        ("흔들림이 없어요", "흔들림–없다"),
    ],
)
def test_a_clause_has_its_target_and_its_predicate(text, expected):
    assert said(text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("야간 모드가 있었으면 좋겠어요", "야간 모드–있다"),
        ("색상이 더 다양했음 좋겠네요", "색상–다양하다"),
        ("욕조가 넓었으면 더 좋았을 텐데", "욕조–넓다"),
        ("글씨 좀 키워 주세요", "글씨–키우다"),
        ("위젯도 만들어 주실 수 있나요?", "위젯–만들다"),
        ("영수증을 보내 주시기 바랍니다", "영수증–보내다"),
        ("검색 기능 추가 부탁드려요", "검색 기능–추가"),
        ("칸막이가 필요해 보입니다", "칸막이–필요하다"),
    ],
)
def test_a_request_is_told_by_its_ending(text, expected):
    assert said(text) == [expected]
    assert clauses(text)[0].is_request


@pytest.mark.parametrize(
    "text",
    [
        "선물하면 좋을 것 같아요",
        "허리를 잘 잡아 줘요",
        "절대 사지 마세요",
        "많이 파세요",
        "받침대가 필요해서 샀어요",
        "충전기가 필요 없어요",
        "기사님이 설치해 주셨어요",
    ],
)
def test_advice_and_statements_are_no_requests(text):
    assert not any(clause.is_request for clause in clauses(text))


def test_content_words_are_nouns_and_predicates_that_say_something():
    analysis = analyze(["손님들이 그 식당에 갔는데 국물이 뜨겁지 않았다"], KiwiAnalyzer())[0]
    assert content_words(analysis) == {"손님", "식당", "국물", "안 뜨겁다"}


def test_a_list_without_a_verb_is_cut_into_clauses_of_bounded_size():
    assert max(len(clause.terms) for clause in clauses("사과 포도 " * 300)) <= MAX_UNITS + 1


@settings(max_examples=150)
@given(ANY_TEXT)
def test_clauses_are_in_order_and_hold_their_terms(text):
    end = 0
    for clause in clauses(text):
        assert end <= clause.end <= len(text)
        assert all(clause.start <= term.start < term.end <= clause.end for term in clause.terms)
        end = clause.end
