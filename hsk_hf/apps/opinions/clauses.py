"""A text's clauses, each with its predicate and the thing that this is said of.

Korean marks a clause's end on its verb, and a noun's role on the noun, so morphemes are enough.
They also hold where a writer leaves out the spaces, and a tree of eojeols would have one node.
The word lists here are of the language's grammar and idiom, and of no subject.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hsk_hf.text.analysis import Analysis
from hsk_hf.text.lemmas import dictionary_form
from hsk_hf.text.tags import Morpheme, standard_tag


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The kinds of unit. A noun is a whole compound, and a verb is any predicate, in dictionary form.
NOUN, VERB, ADJECTIVE, COPULA, AUXILIARY = "noun", "verb", "adjective", "copula", "auxiliary"
_NOUN_TAGS = _words("NNG NNP SL SH XPN XSN XR NF")
_KINDS = {"VV": VERB, "XSV": VERB, "VA": ADJECTIVE, "XSA": ADJECTIVE, "VCN": ADJECTIVE}
_KINDS |= {"VCP": COPULA, "VX": AUXILIARY}
_HEADS = (VERB, ADJECTIVE, COPULA)
_TRAILING = _words("JX SF SP SE SO SW")

# Endings that tie a verb to the next one: manner, purpose, condition and quotation.
_BOUND = re.compile(
    "게|게끔|도록|듯이?|(으?려|을라|ㄹ라)고?|으?러|으?면|[ㄴ는]?다면|라면|[어아]야|[어아]도|자마자|"
    "다가?|어다가?|거나|[든던]지|[는은ㄴ을ㄹ]지|[을ㄹ]수록|으?면서|([ㄴ는]?다|이?라|으?냐|자)[고구]|"
    "[을ㄹ]까|나|[ㄴ은는]가|지|[어아]"
)
_CAUSAL = _words("어서 아서 으니 니 으니까 니까 라서 라")
_CONDITIONAL = _words("면 으면 다면 ㄴ다면 는다면 라면")
_NEGATORS = {"않다": "안", "아니하다": "안", "말다": "안", "못하다": "못", "안": "안", "못": "못"}
# After a bound noun, as in -ㄴ 것 같다, these only say how sure the writer is.
_HEDGES = _words("같다 이다 하다 싶다 있다 없다 알다 모르다 아니다 되다 보이다")
# These say nothing without their subject or object.
LIGHT_VERBS = _words(
    "하다 되다 보다 이다 그렇다 이렇다 저렇다 어떻다 그러다 이러다 위하다 대하다 관하다 인하다 "
    "통하다 따르다 있다 없다 같다 아니다 안녕하다 들다 주다 받다 가다 오다 나다 쓰다 치다 드리다"
)
# Nouns for the writer's feelings and acts. They make one predicate with their verb: 짜증나다.
_FEELINGS = _words(
    "짜증 화 열 어이 어처구니 마음 맘 기분 정 정신 신경 스트레스 후회 실망 걱정 기대 생각 느낌 욕 "
    "부탁 감사 추천 강추 비추 만족 불만 최고 최악 별로 대박 짱 굿 다행 의사 의향 이해 말 할말 "
    "필요 상관 소용 도움 수고 고생 사랑 감동 실화 장난 엉망 쓰레기 별 별점 평점 바람 요망"
)
# Nouns of time, degree and circumstance, and for the writer's people. None is a thing reviewed.
_CIRCUMSTANCES = _words(
    "오늘 어제 내일 지금 이번 저번 지난번 다음 담 처음 첨 요즘 요새 최근 예전 전 후 이후 이전 앞 "
    "때 동안 날 하루 이틀 아침 저녁 평소 매번 매일 번 한번 이제 그동안 나중 결국 마지막 오랜만 "
    "정도 이상 이하 조금 약간 완전 진짜 정말 진심 사실 보통 전체 전반 대부분 자체 부분 점 경우 "
    "편 덕분 때문 대비 중 내 사람 사람들 개인 아이 애 아기 애기 엄마 아빠 남편 신랑 아내 와이프 "
    "아들 딸 가족 친구 부모 어머니 아버지 여러분 모두 다 거 게 걸 건 뭐 좀 넘 존나 개"
)
_ASKS = _words("바라다 부탁 부탁하다 부탁드리다 요망 요청드리다 건의하다 건의드리다 시급하다")
_IMPERATIVE = re.compile(
    "으?세[요여용]|으?십시[오요]|으?시[오길]|[어아]?라|[어아]요?|셈|삼|[을ㄹ]래요?"
)
_WISHES = _words("좋다 하다 싶다 감사하다 고맙다 어떻다 안 되다")


class Term(NamedTuple):
    """A noun or a predicate in dictionary form, and where the text has it."""

    text: str
    start: int
    end: int


class Clause(NamedTuple):
    start: int
    end: int
    target: str | None  # The thing that the predicate is said of.
    predicate: str | None  # In dictionary form, after 안 or 못 if it is negated.
    is_request: bool
    is_adjectival: bool  # Whether the predicate says what something is like.
    closes_sentence: bool
    terms: tuple[Term, ...]  # All its nouns, and its predicates but for the light ones.


class _Unit(NamedTuple):
    """A noun, a predicate's stem, or one morpheme of any other kind, named by its Sejong tag."""

    form: str
    kind: str
    start: int
    end: int


def clauses_of(analysis: Analysis) -> list[Clause]:
    """Cut a text that Kiwi has analysed into clauses."""
    clauses: list[Clause] = []
    gives_reason = False
    for units, closes_sentence in _cut(*_units(analysis)):
        clause = _clause(units, closes_sentence)
        # 소음이 없어서 좋아요 is one opinion: a reason, and then only what the writer makes of it.
        if gives_reason and not (clause.target or clause.is_request):
            reason = clauses.pop()
            lead = reason if reason.target or reason.is_adjectival else clause
            whole = {"start": reason.start, "end": clause.end, "terms": reason.terms + clause.terms}
            clause = lead._replace(closes_sentence=closes_sentence, **whole)
        clauses.append(clause)
        gives_reason = not closes_sentence and units[-1].form in _CAUSAL
    return clauses


def content_words(analysis: Analysis) -> set[str]:
    """Return a text's nouns of two letters or more, and its predicates."""
    terms = (term.text for clause in clauses_of(analysis) for term in clause.terms)
    return {term for term in terms if len(term) > 1}


def stem_of(word: str) -> str:
    """Return what a noun shares with its predicates: 친절 for 친절, 친절하다 and 안 친절하다."""
    return re.sub("^[안못] |(?<=..)(하|되|스럽|시키)다$", "", word)


def is_thing(noun: str) -> bool:
    """Return whether an opinion can be about this noun."""
    return noun not in _FEELINGS and noun not in _CIRCUMSTANCES


def _units(analysis: Analysis) -> tuple[list[_Unit], set[int]]:
    """Return a text's units, and the numbers of those that end a line."""
    units: list[_Unit] = []
    line_ends = set()
    for eojeol in analysis:
        word = eojeol.word
        for form, kind, start, end in _word_units(eojeol.as_written().morphemes):
            units.append(_Unit(form, kind, word.starts[start], word.ends[end - 1]))
        if word.closes_line:
            line_ends.add(len(units) - 1)
    return units, line_ends


@functools.lru_cache(maxsize=100_000)
def _word_units(morphemes: tuple[Morpheme, ...]) -> list[_Unit]:
    """Join an eojeol's compounds, and put its predicates in dictionary form."""
    units: list[_Unit] = []
    for form, tag, start, end in morphemes:
        tag = standard_tag(tag)
        last = units[-1] if units else _Unit("", "", 0, 0)
        if tag in _NOUN_TAGS:
            form *= not (tag == "XSN" and form in ("들", "님"))
            if last.kind == NOUN and (tag == "XSN" or is_thing(last.form) == is_thing(form)):
                units[-1] = last._replace(form=last.form + form, end=end)
            elif form:
                units.append(_Unit(form, NOUN, start, end))
        elif tag in ("XSV", "XSA") and last.kind in (NOUN, "MAG") and last.form not in _NEGATORS:
            units[-1] = _Unit(f"{last.form}{form}다", _KINDS[tag], last.start, end)
        elif tag == "VX" and form == "지" and len(units) > 1 and units[-2].kind in _HEADS[:2]:
            stem = [(units[-2].form[:-1], "VV"), ("어", "EC"), (form, tag)]  # As in 떨어지다.
            units[-2:] = [_Unit(dictionary_form(stem), VERB, units[-2].start, end)]
        elif tag in _KINDS:
            form = re.sub("^재밌", "재미있", re.sub("^잼(?=[있없])", "재미", form))
            units.append(_Unit(re.sub("(?<!.{2})잇$", "있", form) + "다", _KINDS[tag], start, end))
        else:
            units.append(_Unit(form, tag, start, end))
    return units


def _cut(units: list[_Unit], line_ends: set[int]) -> Iterator[tuple[list[_Unit], bool]]:
    """Yield each clause's units, and whether it ends its sentence."""
    first, is_ended, is_final = 0, False, False
    for at, unit in enumerate(units):
        following = units[at + 1] if at + 1 < len(units) else None
        if unit.kind in ("EF", "SF", "SE") or at in line_ends or following is None:
            is_ended = is_final = True
        elif unit.kind == "EC":
            is_ended = _ends_clause(units[first : at + 1], following)
        elif unit.kind == "ETN" and unit.form in ("음", "ㅁ"):  # The style of notes: 배송 빠름.
            is_ended = is_final = following.kind[0] != "J"
        elif unit.form == "요" and units[at - 1].kind == "EC":
            is_ended = is_final = True
        if is_ended and (following is None or at in line_ends or following.kind not in _TRAILING):
            if any(x.kind not in _TRAILING for x in units[first : at + 1]):
                yield units[first : at + 1], is_final
            first, is_ended, is_final = at + 1, False, False


def _ends_clause(units: list[_Unit], following: _Unit) -> bool:
    """Return whether the connective ending that closes these units ends a clause."""
    ending, head = units[-1].form, next((x for x in units[::-1] if x.kind in _HEADS), units[0])
    if following.kind == AUXILIARY:
        return False
    if following.kind in ("SP", "SW", "SO") and ending not in _CONDITIONAL:
        return True
    if ending in ("어", "아", "다") and head.kind == ADJECTIVE:
        return following.kind != VERB
    # A verb alone, as in 믿고 사요 or 써 보니 좋아요, only leads up to the next.
    is_alone = head.kind == VERB and not any(x.kind in (NOUN, "MAG") for x in units)
    return not (_BOUND.fullmatch(ending) or (is_alone and ending in ("고", *_CAUSAL)))


def _clause(units: list[_Unit], closes_sentence: bool) -> Clause:
    heads = [at for at, unit in enumerate(units) if unit.kind in _HEADS]
    nouns = [at for at, unit in enumerate(units) if unit.kind == NOUN]
    if nouns and nouns[-1] > max(heads, default=-1) and not _has_role(units, nouns[-1]):
        heads.append(nouns[-1])  # A noun can be the predicate: 배송 최고, 가격 인상.
    terms = [Term(units[at].form, units[at].start, units[at].end) for at in nouns]
    for at in heads:
        if units[at].kind != NOUN and units[at].form not in LIGHT_VERBS:
            terms.append(Term(_negated(units, at), units[at].start, units[at].end))
    asked = _requested(units, heads)
    target, predicate, is_adjectival = None, None, False
    if heads:
        at = _main_head(units, heads if asked is None else [x for x in heads if x <= asked])
        target, predicate = _target_and_predicate(units, at)
        is_adjectival = units[at].kind != VERB
    place, is_request = (units[0].start, units[-1].end), asked is not None
    return Clause(*place, target, predicate, is_request, is_adjectival, closes_sentence, (*terms,))


def _has_role(units: list[_Unit], at: int) -> bool:
    return at + 1 < len(units) and units[at + 1].kind[0] == "J" and units[at + 1].form != "요"


def _requested(units: list[_Unit], heads: list[int]) -> int | None:
    """Return the head that says what a request or a wish is for, or None if the clause is none."""
    if not heads:
        return None
    forms = [unit.form for unit in units]
    if forms[heads[-1]] in _ASKS or (forms[heads[-1]] == "드리다" and "부탁" in forms):
        return next((at for at in heads[-2::-1] if forms[at] not in _ASKS), heads[-1])
    for at, unit in enumerate(units):
        earlier = [head for head in heads if head < at]
        rest = [x for x in units[at + 1 :] if x.kind not in _TRAILING and x.form != "시"]
        if unit.form == "주다" and rest and _IMPERATIVE.fullmatch(rest[0].form) and len(rest) == 1:
            is_told = rest[0].form[0] not in "어아" or "좀" in forms or "제발" in forms
            if is_told:  # 잘 잡아줘요 is a statement.
                return earlier[-1] if earlier and unit.kind == AUXILIARY else heads[-1]
        if unit.form in _CONDITIONAL and unit.kind == "EC" and earlier:
            wish = next((x.form for x in rest if x.kind in (*_HEADS, AUXILIARY)), None)
            later = {x.form for x in rest}
            is_unreal = "겠" in later or "었" in forms[at - 2 : at] or "주다" in forms[:at]
            # 선물하면 좋을 것 같아요 is advice, but 더 크면 좋을 것 같아요 is a wish.
            is_lacking = units[earlier[-1]].kind == ADJECTIVE or {"더", "좀", "조금"} & {*forms}
            is_likely = is_lacking and not later.isdisjoint(("을", "ㄹ"))
            if (wish in _WISHES and (is_unreal or is_likely)) or (not rest and is_unreal):
                return earlier[-1]
    return None


def _main_head(units: list[_Unit], heads: list[int]) -> int:
    """Return the last head, or the one before it if the last only hedges or negates that."""
    for earlier, at in zip(heads[-2::-1], heads[::-1], strict=False):
        between = [unit for unit in units[earlier + 1 : at] if unit.kind[0] != "J"]
        kinds = [unit.kind for unit in between if unit.kind not in ("MAG", "EP")]
        is_hedged = kinds[-2:] == ["ETM", "NNB"] or (between and between[-1].form == "편")
        is_linked = kinds in (["EC"], ["ETN"]) and units[at].form in ("하다", "되다", "보이다")
        if not (is_linked or (is_hedged and units[at].form in _HEDGES)):
            return at
    return heads[0]


def _negated(units: list[_Unit], at: int, predicate: str | None = None) -> str:
    """Return a predicate with 안 or 못 if the units around it deny it an odd number of times."""
    before = units[at - 1] if at else None
    denials = [before.form] if before and before.kind == "MAG" and before.form in _NEGATORS else []
    later = [unit for unit in units[at + 1 : at + 9] if unit.kind[0] != "J"]
    for previous, unit in zip(later, later[1:], strict=False):
        if previous.form in ("지", "진", "질") and unit.form in _NEGATORS:
            denials.append(_NEGATORS[unit.form])
        elif previous.form == "수" and unit.form == "없다":
            denials += ["못"] * all(x.form != "밖에" for x in units[at:])
        elif unit.kind in (NOUN, *_HEADS):
            break
    predicate = predicate or units[at].form
    return f"{denials[0]} {predicate}" if len(denials) % 2 else predicate


def _target_and_predicate(units: list[_Unit], at: int) -> tuple[str | None, str]:
    """Return what the head at `at` is said of, and the whole predicate."""
    predicate, nouns = units[at].form, [n for n in range(at) if units[n].kind == NOUN]
    near = nouns[-1] if nouns and all(x.kind[0] in "JM" for x in units[nouns[-1] + 1 : at]) else -1
    inner = None  # The noun inside 맛있다 or 재미없다, which is the target if there is no other.
    if len(predicate) > 2 and predicate[-2:] in ("있다", "없다"):
        inner = predicate[:-2]
    elif near >= 0 and units[at].kind == COPULA:
        predicate = units[nouns.pop()].form
    elif units[at].kind == COPULA and at and units[at - 1].kind == "MAG":
        predicate = units[at - 1].form
    elif near >= 0 and units[near].form in _FEELINGS and units[at].kind != NOUN:
        predicate = units[nouns.pop()].form + ("에 " * (units[near + 1].form == "에")) + predicate
    elif (
        near == at - 1 >= 0 and predicate in ("있다", "없다") and units[near].end == units[at].start
    ):
        inner = units[nouns.pop()].form
        predicate = inner + predicate
    things = [n for n in nouns if is_thing(units[n].form)]
    best = max(things, key=lambda n: (_rank(units, n, at), n), default=None)
    if best is None or not _rank(units, best, at):
        if inner and is_thing(inner):
            return inner, _negated(units, at, predicate[-2:])
        if units[at].kind == NOUN and is_thing(predicate) and (said := _modifier(units, at)):
            return predicate, said  # 빠른 배송
        return None, _negated(units, at, predicate)
    is_feeling = predicate.removesuffix("하다").removesuffix("드리다") in _FEELINGS
    said = _modifier(units, best) if is_feeling else None  # 빠른 배송 감사합니다
    return units[best].form, said or _negated(units, at, predicate)


def _rank(units: list[_Unit], noun: int, head: int) -> int:
    """Return how well a noun suits as the head's target, or 0 if it cannot be that."""
    following = units[noun + 1]
    if following.kind == COPULA or following.kind in ("JKG", "JC"):
        return 0
    if following.kind == NOUN and noun + 1 < head and is_thing(following.form):
        return 0  # It modifies the next noun.
    if following.kind == "JKB":
        return int(following.form == "에" and units[head].form[:2] in _FEELINGS)
    is_subject = following.kind in ("JKS", "JKC", "JX") or following.kind[0] != "J"
    is_near = not any(unit.kind in _HEADS for unit in units[noun + 1 : head])
    return 1 + is_subject + 2 * is_near


def _modifier(units: list[_Unit], noun: int) -> str | None:
    """Return the adjective that stands before a noun."""
    is_modified = noun > 1 and units[noun - 1].kind == "ETM" and units[noun - 2].kind == ADJECTIVE
    return _negated(units, noun - 2) if is_modified else None
