import random
from importlib.resources import files

import pytest

from hsk_hf.text.words import southern

ENTRIES = [
    line
    for line in (files("hsk_hf.text") / "northern-words.txt").read_text("utf-8").splitlines()
    if not line.startswith("#")
]
STEMS = [entry.rstrip("*-") for entry in ENTRIES if not entry.startswith("+")]


@pytest.mark.parametrize(
    ("north", "south"),
    [
        ("래일 녀자 리용 리사회 닉명 뢰물", "내일 여자 이용 이사회 익명 뇌물"),
        (
            "로동자와 력사를 리유로는 리익들에서도 립장이지만",
            "노동자와 역사를 이유로는 이익들에서도 입장이지만",
        ),
        ("리용한 리해할수 류지되였다 리상적인", "이용한 이해할수 유지되였다 이상적인"),
        ("련합뉴스 림시정부 리혼소송을 량국관계", "연합뉴스 임시정부 이혼소송을 양국관계"),
        ("“로동자와 (래일) '리유' 력사·리론,", "“노동자와 (내일) '이유' 역사·이론,"),
    ],
)
def test_northern_words_are_rewritten(north, south):
    assert [southern(word) for word in north.split()] == south.split()


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("리사이틀 리유저블 리치 론리 로고 로인스테이크 록음악 립체험단", id="loans"),
        pytest.param("리사 리해나 래일라 리탈린 론하워드 롱구스 루진스키 라팔", id="foreign"),
        pytest.param("류지현 류지한 류학수 리용호 리유나 리유은 리유한 리재민 림시우", id="names"),
        pytest.param("려원 려욱 량현량하 로동수 룡해 련희 라미란 렴정아 륙성재", id="surnames"),
        pytest.param("녀석 년놈 년도 년간 류의 량이 리가 뇨끼 략간", id="native"),
        pytest.param("LG로선 '우리'로선 (회사)로선 5%로선 2020년말 협력사", id="endings"),
    ],
)
@pytest.mark.parametrize("particle", ["", "의", "에게는"])
def test_southern_words_are_kept(words, particle):
    kept = [word + particle for word in words.split()]
    assert [southern(word) for word in kept] == kept


def test_every_listed_word_is_recognised():
    assert len(STEMS) == len(set(STEMS))
    assert [stem for stem in STEMS if southern(f"{stem}하는")[0] == stem[0]] == []


def test_length_is_kept_and_a_second_pass_changes_nothing():
    rng = random.Random(0)
    parts = ["을", "들", "하는", "호", "리", "로", "“", "'", "·", "3", "A", "ㅋ", "😀", "\n"]
    changed = 0
    for _ in range(5_000):
        word = "".join(rng.choice(rng.choice([STEMS, parts])) for _ in range(rng.randrange(6)))
        rewritten = southern(word)
        assert len(rewritten) == len(word)
        assert southern(rewritten) == rewritten
        changed += rewritten != word
    assert changed > 500
