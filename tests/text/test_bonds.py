import pytest

from hsk_hf.text.morphology import bonds


@pytest.mark.parametrize(
    "text",
    [
        "결말이 지루하지+않다",
        "화질이 안+좋다",
        "도저히 못+보겠다",
        "끝까지 보지+못했다",
        "절대 사지+마세요",
        "다시 보고+싶지는+않아요",
        "비가 오고+있다",
        "누구나 쓸+수+있다",
        "믿을+수가+없다",
        "나쁜+것은+아니다",
        "좋은+것+같다",
        "새로 알게+되었다",
        "먼저 읽어야+한다",
        "좋기는+하다",
    ],
)
def test_a_predicate_is_bound_to_its_negator_auxiliary_or_bound_noun(text):
    expected = [gap == "+" for gap in text if gap in "+ "]
    assert bonds(text.replace("+", " ").split()) == [*expected, False]


@pytest.mark.parametrize(
    "text",
    [
        "편안 하다",
        "연못 근처",
        "좋은 수업",
        "큰 거울",
        "사과 아니면 배",
        "작은 게임",
        "아까지 마을",
        "안 1개",
    ],
)
def test_words_that_only_look_like_those_are_free(text):
    assert not any(bonds(text.split()))
