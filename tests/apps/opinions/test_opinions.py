import csv
import json

import openpyxl
import pytest

from hsk_hf.apps.opinions.aspects import Synonyms, assign_by_evidence
from hsk_hf.apps.opinions.finder import OpinionFinder, OpinionOptions
from hsk_hf.apps.opinions.reviews import Opinion, Review
from hsk_hf.apps.opinions.stories import find_stories
from hsk_hf.errors import InputError
from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_MODELS
from hsk_hf.text.document import Span
from tests.helpers import table, train_quickly

HOTEL = ["객실: 방, 침대", "직원: 친절하다", "가격", "기타: *"]


@pytest.fixture(scope="module")
def sentiment():
    return load(SHIPPED_MODELS["sentiment"])


@pytest.fixture
def read(sentiment):
    def read(texts, **options):
        return list(OpinionFinder(OpinionOptions(**options), sentiment).read(texts))

    return read


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("잡음이 없어요", "성의가 없어요"),
        ("답장이 빨리 와요", "밑창이 빨리 닳아요"),
        ("대기 줄이 짧아요", "유통기한이 짧아요"),
        ("화질이 높아요", "요금이 높아요"),
        ("화질이 높아졌어요", "요금이 높아졌어요"),
        ("냄새가 안 나요", "예약이 안 돼요"),
        ("잠이 솔솔 와요", "눈이 따갑고 충혈돼요"),
    ],
)
def test_the_sign_turns_on_the_subject(sentiment, good, bad):
    assert [x.label for x in classify(*sentiment, [good, bad])] == ["positive", "negative"]


def test_a_text_without_an_opinion_is_unsure_for_that_reason(sentiment):
    silent = ["아직 안 열어 봤어요", "어제 동생 주려고 주문했어요", "회의는 목요일에 열린다"]
    answers = list(classify(*sentiment, [*silent, "정말 튼튼해요", "금방 고장 났어요"]))
    assert [x.unsure_reason for x in answers] == ["no_opinion"] * 3 + [None] * 2
    assert all(list(x.scores) == ["negative", "positive"] for x in answers)


def test_each_clause_has_its_own_polarity_and_aspect(read):
    text = "지난주에 다녀왔는데 침대는 편했지만 직원이 불친절했어요. 수영장이 있었으면 좋겠어요"
    (review,) = read([text], aspect=HOTEL[:3])
    assert [(x.target, x.predicate, x.polarity) for x in review.opinions] == [
        ("침대", "편하다", "positive"),
        ("직원", "불친절하다", "negative"),
        ("수영장", "있다", "request"),
    ]
    assert [x.aspect for x in review.opinions[:2]] == ["객실", "직원"]
    assert all(text[x.start : x.end] == x.text for x in review.opinions)


@pytest.mark.parametrize(
    ("text", "aspects"),
    [
        ("방은 넓은데 침대가 삐걱거려요", {"객실": "mixed"}),
        ("너무 비싸요", {"가격": "negative"}),  # By its meaning.
        ("침구가 깨끗해요", {"객실": "positive"}),
        ("와이파이가 자꾸 끊겨요", {"기타": "negative"}),
        ("방은 깨끗한데 별로예요", {"객실": "positive", "기타": "negative"}),
        ("방이 깨끗하고 좋아요", {"객실": "positive"}),
        ("방도 가격도 만족합니다", {"객실": "positive", "가격": "positive"}),
        ("가격 좀 내려 주세요", {"가격": "request"}),
        ("", {}),
        ("房间很干净, price is too high", {}),
    ],
)
def test_a_review_sums_up_each_aspect(read, text, aspects):
    assert read([text], aspect=HOTEL)[0].aspects == aspects


def test_a_clause_without_any_of_the_words_finds_its_aspect_by_its_meaning(read):
    texts = {
        "면이 다 불어서 나왔어요": "음식",
        "회가 두툼하고 찰져요": "음식",
        "알바가 불러도 대답을 안 해요": "서비스",
        "조명이 은은해서 좋아요": "분위기",
    }
    reviews = read(texts, aspect=["음식", "서비스", "분위기", "가격"])
    assert [list(review.aspects) for review in reviews] == [[x] for x in texts.values()]


@pytest.mark.parametrize("but", ["빠른데", "빨랐지만", "빠르나,", "느리지 않은데"])
def test_praise_before_a_but_stays_praise(read, but):
    (review,) = read([f"배송은 {but} 물건이 엉망이에요"], aspect=["배송", "물건"])
    assert review.aspects == {"배송": "positive", "물건": "negative"}


def test_a_users_word_outweighs_the_meaning(read):
    (review,) = read(["조명이 은은해서 좋아요"], aspect=["시설: 조명", "분위기"])
    assert review.aspects == {"시설": "positive"}


def test_without_a_star_an_opinion_may_have_no_aspect(read):
    (review,) = read(["와이파이가 자꾸 끊겨요"], aspect=HOTEL[1:3])
    assert [x.aspect for x in review.opinions] == [None]


def test_aspects_are_proposed_from_the_commonest_targets(sentiment):
    finder = OpinionFinder(sentiment=sentiment)
    texts = ["배송이 빨라요", "배송이 느려요", "배송이 최고", "택배가 늦어요"]
    reviews = list(finder.read([*texts, "색깔이 예뻐요", "색상이 칙칙해요"]))
    assert [aspect.name for aspect in finder.aspects] == ["배송·택배", "색상"]
    assert [list(review.aspects) for review in reviews] == [["배송·택배"]] * 4 + [["색상"]] * 2


def test_a_proposed_aspects_predicate_does_not_claim_another_thing(read):
    texts = [f"{x} 배송이 빨라요" for x in ("역시", "정말", "늘", "오늘도", "여기는", "항상")]
    *_, other, bare = read([*texts, "답변이 빨라요", "정말 빨라요"])
    assert (other.aspects, bare.aspects) == ({}, {"배송": "positive"})


def test_wordings_of_one_thing_are_one_story_and_the_largest_is_first(read):
    texts = [
        "어플이 느려요",
        "앱이 너무 느립니다",
        "앱 속도가 느려요",
        "어플리케이션이 자꾸 멈춰요",
    ]
    texts += ["광고가 많아요"] * 6 + [
        "광고가 너무 많네요",
        "짜증나요",
        "어이가 없네요",
        "짜증 납니다",
    ]
    stories = find_stories(read([*texts, "글씨가 커서 좋아요", "글씨 좀 키워 주세요"]))
    assert [(x.name, x.count) for x in stories["negative"]] == [("앱–느리다", 4), ("광고–많다", 2)]
    assert stories["negative"][1].rows == list(range(4, 11))
    assert [x.name for x in stories["request"]] == ["글씨–키우다"]


def said(target, predicate, count, polarity="negative"):
    """Return reviews that each hold one opinion, and are no copies of each other."""
    texts = [f"{target} {predicate} {'가나다라마바사아자차'[at] * 3}" for at in range(count)]
    return [Review(x, [Opinion(x, 0, len(x), target, predicate, polarity, 1)]) for x in texts]


def test_a_story_is_named_by_words_that_take_its_side_by_themselves():
    stories = find_stories(said("의자", "조립하다", 4) + said("의자", "삐걱거리다", 2))
    assert [(x.name, x.count) for x in stories["negative"]] == [("의자–삐걱거리다", 6)]


def test_a_story_is_not_named_after_a_part_that_few_of_its_rows_speak_of():
    reviews = (
        said("카드 결제", "안 되다", 3) + said("결제", "느리다", 2) + said("결제", "복잡하다", 2)
    )
    assert [(x.name, x.count) for x in find_stories(reviews)["negative"]] == [("결제–안 되다", 7)]


def test_the_same_words_about_like_things_are_one_story():
    reviews = said("배달", "늦다", 3) + said("배송", "늦다", 2) + said("답장", "늦다", 1)
    stories = find_stories(reviews)["negative"]
    assert [(x.name, x.count) for x in stories] == [("배달–늦다", 5), ("답장–늦다", 1)]
    assert stories[0].wordings == ["배송–늦다"]


def test_an_opinion_without_a_target_joins_the_story_of_its_predicate(read):
    stories = find_stories(
        read(["요금이 비싸요", "요금이 너무 비쌉니다", "비싸네요", "자꾸 튕겨요"])
    )
    assert [(x.name, x.count) for x in stories["negative"]] == [
        ("요금–비싸다", 3),
        ("자꾸 튕기다", 1),
    ]


def test_the_users_synonyms_replace_the_common_ones(tmp_path, read):
    file = tmp_path / "synonyms.csv"
    file.write_text("어플: 앱, 모바일 뱅킹\n라이더,배달원\n", encoding="cp949")
    texts = ["애플리케이션이 느려요", "모바일뱅킹이 느려요", "배달원이 친절해요"]
    assert [x.opinions[0].target for x in read(texts, synonyms=file)] == ["어플", "어플", "라이더"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("앱\n", "line 1: write a name"),
        ("가, 나\n다, 나\n", "line 2: 나 is already"),
        ("", "no syn"),
    ],
)
def test_a_faulty_file_of_synonyms_is_refused(tmp_path, content, message):
    (file := tmp_path / "synonyms.txt").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        Synonyms(file)


def test_every_label_of_a_model_gets_the_opinion_that_holds_its_evidence():
    text = "싸고 빠른 배송 어제 받음"
    cheap, quick = (
        Opinion(text[a:b], a, b, None, None, "positive", 1) for a, b in ((0, 2), (3, 8))
    )
    spans = {"가격": (0, 2), "배송": (3, 8), "속도": (3, 5), "수령": (12, 14)}
    review = Review(text, [cheap, quick])
    assign_by_evidence(review, [Span(text[a:b], a, b, label=x) for x, (a, b) in spans.items()])
    assert [(x.text, x.aspect, x.polarity) for x in review.opinions] == [
        ("싸고", "가격", "positive"),
        ("빠른 배송", "배송", "positive"),
        ("빠른 배송", "속도", "positive"),
        ("받음", "수령", "neutral"),
    ]


@pytest.mark.slow
def test_a_multi_label_model_gives_the_aspects(hsk, tmp_path):
    rows = {
        "택배가 빨라요": "물류",
        "국물이 짜요": "요리",
        "택배는 늦고 국물은 좋아요": "물류|요리",
    }
    texts = [f"{opening} {text}" for opening in ("오늘", "역시", "정말", "이번에") for text in rows]
    data = table(texts, [*rows.values()] * 4)
    train_quickly(data, tmp_path / "model", task="multi-label", eval=data)
    for flag in ("--aspect-model", "--model"):
        printed = hsk("opinions", flag, tmp_path / "model", "--format=jsonl", "택배가 느려요").out
        assert json.loads(printed)["aspects"] == {"물류": "negative"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--aspect", "가: *", "--aspect", "나: *"], "only one aspect can take the rest"),
        (["--aspect", "맛", "--aspect", "맛"], "given twice"),
        (["--aspect-model", "news-topics"], "--task multi-label"),
        (["--model", "news-topics"], "needs the labels negative and positive"),
        (["--output", "page.html"], "cannot write .html"),
    ],
)
def test_the_command_refuses_what_it_cannot_do(hsk, arguments, message):
    assert message in hsk("opinions", *arguments, "좋아요", status=2).err


def test_the_formats_agree_and_keep_every_row_and_column(hsk, tmp_path):
    source = tmp_path / "reviews.csv"
    lines = [
        "text,aspect",
        "=배송은 빠른데 가격이 비싸요,a",
        "어제 받았어요,b",
        "가격이 비쌉니다,c",
    ]
    source.write_text("\n".join(lines), encoding="utf-8")
    command = "opinions", "--input", source, "--text-column=text", "--aspect=배송", "--aspect=가격"
    for suffix in ("jsonl", "csv", "xlsx"):
        hsk(*command, "--output", tmp_path / f"out.{suffix}")

    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines()))
    assert [row["aspect"] for row in rows] == ["a", "b", "c"]
    assert rows[0]["aspects"] == {"배송": "positive", "가격": "negative"}
    assert rows[2]["opinions"] == [
        {"text": "가격이 비쌉니다", "start": 0, "end": 8, "target": "가격", "predicate": "비싸다"}
        | {"aspect": "가격", "polarity": "negative"}
    ]
    cells = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(x["row"], x["input_aspect"], x["polarity"]) for x in cells] == [
        *(("1", "a", "positive"), ("1", "a", "negative"), ("2", "b", ""), ("3", "c", "negative"))
    ]
    assert cells[0]["text"].startswith("'=")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert list(book["aspects"].values)[1:] == [("가격", 0, 2, 0, 0), ("배송", 1, 0, 0, 0)]
    assert list(book["stories"].values)[1][:3] == ("negative", "가격–비싸다", 2)
    assert "negative         2  가격–비싸다" in hsk(*command).out


@pytest.mark.slow
def test_the_pipeline_gives_what_the_command_does(hsk):
    from transformers import pipeline

    texts = ["침대는 편한데 가격이 비싸요", "직원이 친절해요"]
    printed = hsk("opinions", *(f"--aspect={x}" for x in HOTEL), "--format=json", *texts).out
    opinions = pipeline("opinions", aspect=HOTEL)
    assert opinions(texts) == json.loads(printed)
    assert opinions(texts[1], aspect=["응대: 직원"])["aspects"] == {"응대": "positive"}
    assert opinions(texts[1])["aspects"] == {"직원": "positive"}
