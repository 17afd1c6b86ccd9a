import pytest

from hsk_hf.text.lemmas import dictionary_form, morphemes_of


@pytest.mark.parametrize(
    ("lemma", "tag", "cited"),
    [
        ("선물+들+을+,", "NNG+XSN+JKO+SP", "선물"),
        ("공부+하+었+다", "ncpa+xsv+ep+ef", "공부하다"),
        ("학생+이+다", "NNG+VCP+EF", "학생"),
        ("A++", "SL+SW", "A"),
        ("먹+어+보+다", "VV+EC+VX+EF", "먹다"),
        ("싫+어+하+는", "VA+EC+VX+ETM", "싫어하다"),
    ],
)
def test_a_word_as_a_dictionary_cites_it(lemma, tag, cited):
    assert dictionary_form(morphemes_of(lemma, tag)) == cited


@pytest.mark.parametrize(
    "pair",
    [
        "떨 떨어",
        "돌 돌아",
        "내리 내려",
        "흐르 흘러",
        "오르 올라",
        "쓰 써",
        "나쁘 나빠",
        "어렵 어려워",
        "잡 잡아",
        "깨 깨",
        "걷 걸어",
        "뛰 뛰어",
        "나누 나눠",
        "약하 약해",
    ],
)
def test_a_compound_verb_is_whole_again(pair):
    stem, linked = pair.split()
    assert dictionary_form(morphemes_of(f"{stem}+어+가+다", "VV+EC+VX+EF")) == f"{linked}가다"
