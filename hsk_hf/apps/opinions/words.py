"""The words of a clause: nouns and predicates in dictionary form, and which of them say little.

The lists here are of the language's grammar and idiom, and of no subject.
"""

import functools
import re
import unicodedata
from typing import NamedTuple

from hsk_hf.text.analysis import Analysis
from hsk_hf.text.lemmas import dictionary_form
from hsk_hf.text.tags import Morpheme, standard_tag


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The kinds of unit. A noun is a whole compound, and a verb is any predicate, in dictionary form.
NOUN, VERB, ADJECTIVE, COPULA, AUXILIARY = "noun", "verb", "adjective", "copula", "auxiliary"
_NOUN_TAGS = word_set("NNG NNP SL SH XPN XSN XR NF")
_KINDS = {"VV": VERB, "XSV": VERB, "VA": ADJECTIVE, "XSA": ADJECTIVE, "VCN": ADJECTIVE}
_KINDS |= {"VCP": COPULA, "VX": AUXILIARY}
HEADS = (VERB, ADJECTIVE, COPULA)
NEGATORS = {
    "않다": "안",
    "아니하다": "안",
    "말다": "안",
    "안다": "안",
    "못하다": "못",
    "안": "안",
    "못": "못",
}

# Verbs that say nothing of a thing, unless they are negated or have an adverb: 영화를 보다.
_EMPTY_VERBS = word_set(
    "하다 되다 보다 이다 그렇다 이렇다 저렇다 어떻다 그러다 이러다 위하다 대하다 관하다 인하다 "
    "통하다 따르다 같다 아니다 안녕하다 쓰다 치다 드리다 알다 싶다 말다 생각하다 말하다 가다 "
    "만들다"
)
# What any customer does. It is no opinion of the thing.
_ACTS = word_set("사용하다 이용하다 사다 구매하다 구입하다 주문하다 시키다 먹다 방문하다")
# These say nothing without their subject or object.
LIGHT_VERBS = _EMPTY_VERBS | word_set("있다 없다 들다 주다 받다 오다 나다 나오다")
# These say only that something is good or bad.
_VERDICTS = word_set(
    "좋다 좋아하다 나쁘다 싫다 괜찮다 훌륭하다 고맙다 아쉽다 그만두다 너무하다 모르다 어쩌다 "
    "바라다 이상하다 귀찮다 심하다 많다 적다 잘하다 못하다 번창하다 망하다 행복하다 "
    "아깝다 황당하다 속상하다 답답하다"
)
# With a subject, some of those say enough: 소음이 없다, 결제가 안 되다.
_TELLING_OF_THINGS = re.compile(
    r"(\w\w? )?(있|없|나|나오|많|적|심하)다|(안|못|잘|빨리) (되|오|주)다"
)
# Nouns for the writer's feelings and acts. They make one predicate with their verb: 짜증나다.
FEELINGS = word_set(
    "짜증 화 열 어이 어처구니 마음 맘 기분 정 정신 신경 스트레스 후회 실망 걱정 기대 생각 느낌 "
    "욕 부탁 감사 추천 강추 비추 만족 불만 최고 최악 별로 대박 짱 굿 다행 의사 의향 이해 말 할말 "
    "필요 상관 소용 도움 수고 고생 사랑 감동 실화 장난 엉망 쓰레기 별 별점 요망 아쉬움 기 재구매 "
    "재구입 재주문 재방문 강력 적극 예정 참고 의미 이유 답 속 노답 생각이상 기대이상 극혐"
)
# Nouns of time, degree and circumstance, and for the writer's people. None is a thing reviewed.
CIRCUMSTANCES = word_set(
    "사흘 나흘 열흘 보름 며칠 몇일 개월 한참 벌써 하나 둘 새벽 밤 오전 오후 여름 겨울 장점 단점 "
    "오늘 어제 내일 지금 이번 저번 지난번 다음 담 처음 첨 요즘 요새 최근 예전 전 후 이후 이전 앞 "
    "때 동안 날 하루 이틀 아침 저녁 평소 매번 매일 번 한번 이제 그동안 나중 결국 마지막 오랜만 "
    "정도 이상 이하 조금 약간 완전 진짜 정말 진심 사실 보통 전체 전반 대부분 자체 부분 점 경우 "
    "편 덕분 때문 대비 중 내 사람 사람들 개인 아이 애 아기 애기 엄마 아빠 남편 신랑 아내 와이프 "
    "아들 딸 가족 친구 부모 어머니 아버지 여러분 모두 다 거 게 걸 건 뭐 좀 넘 존나 개 종일 "
    "하루종일 째 짜리 곳 데 쪽 일 주일 일주일 한달 년 올해 작년 기존 당시 순간 이후로 제 사용 "
    "이용 구매 구입 주말 평일 점심 비교적 절대 그때 평생 본인 자기 세상 전부 나머지 일부 기본 "
    "최대 최소 무엇 위 아래 안 시기 시국 시대 상황"
)


class Unit(NamedTuple):
    """A noun, a predicate's stem, or one morpheme of any other kind, named by its Sejong tag."""

    form: str
    kind: str
    start: int
    end: int


def stem_of(word: str) -> str:
    """Return what a noun shares with its predicates: 친절 for 친절, 친절하다 and 안 친절하다."""
    return re.sub("^[안못] |(?<=..)(하|되|스럽|시키)다$", "", word)


def is_empty(predicate: str) -> bool:
    """Return whether a predicate says nothing, even of a thing."""
    return predicate in _EMPTY_VERBS or predicate in _ACTS


def is_vague(predicate: str, has_target: bool = False) -> bool:
    """Return whether a predicate gives a verdict or a feeling, and no reason for it."""
    verb = predicate.rpartition(" ")[2]
    if has_target and _TELLING_OF_THINGS.fullmatch(predicate):
        return False
    noun = re.sub("(하|되|스럽|드리|있|없|나|받|들|쓰)?다$", "", verb)
    is_lone_noun = not has_target and not verb.endswith("다")
    return (
        is_lone_noun or noun in FEELINGS or any(verb in x for x in (LIGHT_VERBS, _ACTS, _VERDICTS))
    )


def is_thing(noun: str) -> bool:
    """Return whether an opinion can be about this noun."""
    is_unit = len(noun) == 1 and noun.isascii()
    return not (is_unit or noun in FEELINGS or noun in CIRCUMSTANCES)


def units_of(analysis: Analysis) -> tuple[list[Unit], set[int]]:
    """Return a text's units, and the numbers of those that end a line."""
    units: list[Unit] = []
    line_ends = set()
    for eojeol in analysis:
        word = eojeol.word
        for form, kind, start, end in _word_units(eojeol.as_written().morphemes):
            units.append(Unit(form, kind, word.starts[start], word.ends[end - 1]))
        if word.closes_line:
            line_ends.add(len(units) - 1)
    return units, line_ends


@functools.lru_cache(maxsize=100_000)
def _word_units(morphemes: tuple[Morpheme, ...]) -> list[Unit]:
    """Join an eojeol's nouns with their affixes, and put its predicates in dictionary form."""
    units: list[Unit] = []
    earlier_tag = ""
    for form, tag, start, end in morphemes:
        tag = "NNG" if form in FEELINGS and tag == "MAG" else standard_tag(tag)
        last = units[-1] if units else Unit("", "", 0, 0)
        if tag in _NOUN_TAGS and (misspelt := re.match("(맛|재미|)[있잇](?![몸템])", form)):
            units.append(Unit(f"{misspelt[1]}있다", ADJECTIVE, start, end))
        elif tag in _NOUN_TAGS:
            form *= not (tag == "XSN" and (form == "들" or (form == "님" and len(last.form) > 1)))
            # Nouns of two letters stay apart, so that 포장상태 counts with 포장 상태.
            is_short = tag != "XR" and min(len(form), len(last.form)) < 2
            is_affixed = tag == "XSN" or earlier_tag == "XPN"
            if last.kind == NOUN and (is_affixed or (is_short and is_thing(form))):
                units[-1] = last._replace(form=last.form + form, end=end)
            elif form and tag != "XSN":
                units.append(Unit(form, NOUN, start, end))
        elif tag in ("XSV", "XSA") and (last.kind == NOUN or _is_mimetic(last)):
            units[-1] = Unit(f"{last.form}{form}다", _KINDS[tag], last.start, end)
        elif tag in ("VV", "VA") and (earlier_tag == "XPN" or (form, last.kind) == ("지", NOUN)):
            units[-1] = Unit(f"{last.form}{form}다", _KINDS[tag], last.start, end)  # 고급지다
        elif tag == "VX" and form == "지" and len(units) > 1 and units[-2].kind in HEADS[:2]:
            stem = [(units[-2].form[:-1], "VV"), ("어", "EC"), (form, tag)]  # As in 떨어지다.
            units[-2:] = [Unit(dictionary_form(stem), VERB, units[-2].start, end)]
        elif (form, tag) == ("없이", "MAG"):  # 흠집 없이 왔어요 says that there is no 흠집.
            units += Unit("없다", ADJECTIVE, start, end), Unit("게", "EC", start, end)
        elif tag in _KINDS:
            form = re.sub("^재밌", "재미있", re.sub("^잼(?=[있없])", "재미", form))
            form = re.sub("(^|(?<=[맛미멋]))잇$", "있", form)
            units.append(Unit(form + "다", _KINDS[tag], start, end))
        elif tag[0] == "J" and last.form == "ㅁ" and len(units) > 1 and units[-2].kind == VERB:
            noun = unicodedata.normalize("NFC", units[-2].form[:-1] + "\u11b7")  # As in 흔들림이.
            units[-2:] = [
                Unit(noun, NOUN, units[-2].start, last.end),
                Unit(form, tag, start, end),
            ]
        else:
            units.append(Unit(form, tag, start, end))
        earlier_tag = tag
    return units


def _is_mimetic(unit: Unit) -> bool:
    """Return whether a unit is an adverb that can be a predicate's root, as in 바삭하다."""
    return unit.kind == "MAG" and len(unit.form) > 1
