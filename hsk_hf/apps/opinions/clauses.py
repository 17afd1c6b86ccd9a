"""A text's clauses, each with its predicate and the thing that this is said of.

Korean marks a clause's end on its verb, and a noun's role on the noun, so morphemes are enough.
They also hold where a writer leaves out the spaces, and a tree of eojeols would have one node.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hsk_hf.apps.opinions.words import (
    ADJECTIVE,
    AUXILIARY,
    CIRCUMSTANCES,
    COPULA,
    FEELINGS,
    HEADS,
    LIGHT_VERBS,
    NEGATORS,
    NOUN,
    VERB,
    Unit,
    is_thing,
    stem_of,
    units_of,
    word_set,
)
from hsk_hf.text.analysis import Analysis

_TRAILING = word_set("JX SF SP SE SO SW")
MAX_UNITS = 60  # In a clause.

# Endings that tie a verb to the next one: manner, purpose, condition and quotation.
_BOUND = re.compile(
    "게|게끔|도록|듯이?|(으?려|을라|ㄹ라)고?|으?러|으?면|[ㄴ는]?다면|라면|[어아]야|[어아]도|자마자|"
    "다가?|어다가?|거나|[든던]지|[는은ㄴ을ㄹ]지|[을ㄹ]수록|으?면서|([ㄴ는]?다|이?라|으?냐|자)[고구]|"
    "[을ㄹ]까|나|[ㄴ은는]가|지|[어아]"
)
_BUT = re.compile(r"([ㄴ은는던]데|지만|으?나)\W*$")
_MANNERS = word_set("빨리 금방 금세 오래 일찍 자주 자꾸 잘못 대충")  # They can turn the sign.
_BEST_RANK = 4
_CAUSAL = word_set("어서 아서 으니 니 으니까 니까 라서 라")
_CONDITIONAL = word_set("면 으면 다면 ㄴ다면 는다면 라면")
# After a bound noun, as in -ㄴ 것 같다, these only say how sure the writer is.
_HEDGES = word_set("같다 이다 하다 싶다 있다 없다 알다 모르다 아니다 되다 보이다")
_ASKS = word_set("바라다 부탁 부탁하다 부탁드리다 요망 요청드리다 건의하다 건의드리다")
_NEEDS = word_set("필요 필요하다 시급 시급하다")
_IMPERATIVE = re.compile("세[요여용]|십시[오요]|ㅂ시[오요]|[오길셈삼지]|[어아]라|ㄹ래요?|기")
_WISHES = word_set("좋다 하다 싶다 감사하다 고맙다 어떻다 되다")


class Term(NamedTuple):
    """A noun or a predicate in dictionary form, and where the text has it."""

    text: str
    start: int
    end: int


class Clause(NamedTuple):
    start: int
    end: int
    targets: tuple[str, ...]  # What the predicate is said of: two things in 맛과 양이 좋아요.
    predicate: str | None  # In dictionary form, after 안 or 못 if it is negated.
    is_adjectival: bool  # Whether the predicate says what something is like.
    is_request: bool = False
    closes_sentence: bool = False
    terms: tuple[Term, ...] = ()  # All its nouns, and its predicates but for the light ones.
    asides: tuple["Clause", ...] = ()  # What it says in passing: 착한 가격 in 착한 가격에 샀어요.
    conceded: Unit | None = None  # Its last predicate, if a "but" follows that.

    def alone(self, text: str) -> str:
        """Return its words, without a "but". A whole review of 배송은 빠른데 is a complaint."""
        if self.conceded is None:
            return text[self.start : self.end]
        return f"{text[self.start : self.conceded.start]}{self.conceded.form[:-1]}고"


def clauses_of(analysis: Analysis) -> list[Clause]:
    """Cut a text that Kiwi has analysed into clauses."""
    clauses: list[Clause] = []
    gives_reason = False
    for units, closes_sentence in _cut(*units_of(analysis)):
        clause = _clause(units, closes_sentence)
        # 소음이 없어서 좋아요 is one opinion: a reason, and then only what the writer makes of it.
        if gives_reason and not (clause.targets or clause.is_request):
            reason = clauses.pop()
            lead = reason if reason.targets or reason.is_adjectival else clause
            clause = lead._replace(
                start=reason.start,
                end=clause.end,
                conceded=clause.conceded,
                closes_sentence=closes_sentence,
                terms=reason.terms + clause.terms,
                asides=reason.asides + clause.asides,
            )
        clauses.append(clause)
        is_open = not closes_sentence and len(clause.terms) < MAX_UNITS // 4
        gives_reason = is_open and units[-1].form in _CAUSAL
    return clauses


def content_words(analysis: Analysis) -> set[str]:
    """Return a text's nouns of two letters or more, and its predicates."""
    terms = (term.text for clause in clauses_of(analysis) for term in clause.terms)
    return {term for term in terms if len(term) > 1}


def _cut(units: list[Unit], line_ends: set[int]) -> Iterator[tuple[list[Unit], bool]]:
    """Yield each clause's units, and whether it ends its sentence."""
    first, is_ended, is_final = 0, False, False
    for at, unit in enumerate(units):
        following, before = units[at + 1] if at + 1 < len(units) else None, units[at - 1]
        if following is None or at in line_ends:
            is_ended = is_final = True
        elif unit.form in ("음", "ㅁ") and unit.kind[0] == "E":  # The style of notes: 배송 빠름.
            is_wish = before.form == "었" and following.form in _WISHES  # 있었음 좋겠다
            is_ended = is_final = not (is_wish or following.kind[0] == "J")
        elif unit.kind in ("EF", "SF", "SE"):
            is_ended = is_final = True
        elif unit.kind == "EC":
            is_ended = _ends_clause(units[first : at + 1], following)
        elif unit.form in ("요", "만") and before.kind == "EC":
            is_ended, is_final = following.kind != AUXILIARY, unit.form == "요"
        elif unit.form == "데" and before.kind == "ETM":  # Kiwi often splits the ending -ㄴ데.
            is_ended = unit.start <= before.end and following.kind[:2] != "JK"
        # A run of nouns without an end, such as a list of keywords, is cut too.
        is_ended |= at - first >= MAX_UNITS
        if is_ended and (following is None or at in line_ends or following.kind not in _TRAILING):
            if any(x.kind[0] not in "SJ" and x.form != "요" for x in units[first : at + 1]):
                yield units[first : at + 1], is_final
            first, is_ended, is_final = at + 1, False, False


def _ends_clause(units: list[Unit], following: Unit) -> bool:
    """Return whether the connective ending that closes these units ends a clause."""
    ending, head = units[-1].form, next((x for x in units[::-1] if x.kind in HEADS), units[0])
    if following.kind == AUXILIARY:
        return False
    if following.kind in ("SP", "SW", "SO") and ending not in _CONDITIONAL:
        return True
    if ending in ("어", "아", "다") and head.kind == ADJECTIVE:
        return following.kind != VERB
    # A verb alone, as in 믿고 사요 or 써 보니 좋아요, only leads up to the next.
    is_alone = head.kind == VERB and not any(x.kind in (NOUN, "MAG") for x in units)
    return not (_BOUND.fullmatch(ending) or (is_alone and ending in ("고", *_CAUSAL)))


def _clause(units: list[Unit], closes_sentence: bool) -> Clause:
    heads = [at for at, unit in enumerate(units) if unit.kind in HEADS]
    nouns = [at for at, unit in enumerate(units) if unit.kind == NOUN]
    terms = [Term(units[at].form, units[at].start, units[at].end) for at in nouns]
    for at in heads:
        if units[at].form not in LIGHT_VERBS:
            terms.append(Term(_negated(units, at), units[at].start, units[at].end))
    last = nouns[-1] if nouns else -1
    is_bare = last > max(heads, default=-1) and not _has_role(units, last)
    if is_bare and units[last].form not in CIRCUMSTANCES:
        heads.append(last)  # A noun can be the predicate: 배송 최고, 가격 인상.
    asked = _requested(units, heads)
    start, end, is_request = units[0].start, units[-1].end, asked is not None
    if not heads:
        return Clause(start, end, (), None, False, is_request, closes_sentence, (*terms,))
    at = _main_head(units, heads if asked is None else [*(x for x in heads if x < asked), asked])
    target, predicate, at = _target_and_predicate(units, at)
    targets = (target,) if isinstance(target, str) else _coordinated(units, target)
    asides = tuple(
        Clause(units[noun - 2].start, units[noun].end, (units[noun].form,), adjective, True)
        for noun in (() if is_request else nouns)
        if (adjective := _modifier(units, noun)) and is_thing(units[noun].form)
        if not any(units[noun].form in name for name in targets)
    )
    said = targets, predicate, units[at].kind != VERB, is_request
    return Clause(start, end, *said, closes_sentence, (*terms,), asides, _conceded(units))


def _conceded(units: list[Unit]) -> Unit | None:
    verbs = [at for at, unit in enumerate(units) if unit.kind in (*HEADS, AUXILIARY)]
    rest = "".join(unit.form for unit in units[verbs[-1] + 1 :]) if verbs else ""
    return units[verbs[-1]] if _BUT.search(rest) else None


def _has_role(units: list[Unit], at: int) -> bool:
    return at + 1 < len(units) and units[at + 1].kind[0] == "J" and units[at + 1].form != "요"


def _requested(units: list[Unit], heads: list[int]) -> int | None:
    """Return the unit that says what a request or a wish is for, or None if the clause is none."""
    if not heads:
        return None
    forms, last = [unit.form for unit in units], _main_head(units, heads)
    last -= forms[last] in ("드리다", "하다") and forms[last - 1] in _ASKS
    is_ask = forms[last] in _ASKS
    is_need = forms[last] in _NEEDS and _negated(units, last) == forms[last] and "었" not in forms
    if (is_ask or is_need) and not (units[-1].kind == "EC" and forms[-1] in ("고", *_CAUSAL)):
        things = [at for at in range(last) if units[at].kind == NOUN and is_thing(forms[at])]
        earlier = [head for head in heads if head < last]
        if things[-1:] == [last - 1] and (is_ask or len(things) > 1):
            return last - 1  # 기능 추가 부탁드려요
        if things or is_ask:
            return earlier[-1] if is_ask and earlier[-1:] > things[-1:] else last
    for at, unit in enumerate(units):
        earlier = [head for head in heads if head < at]
        rest = [x.form for x in units[at + 1 :] if x.kind not in _TRAILING]
        if unit.form == "주다" and _is_plea(rest, forms[:at]):
            return earlier[-1] if earlier and unit.kind == AUXILIARY else heads[-1]
        is_duty = unit.form.startswith("어야") and forms[at - 1] in ("시", "으시", "주다")
        is_if = unit.form in (*_CONDITIONAL, "음") and unit.kind[0] == "E"
        if earlier and (is_duty or (is_if and _is_wish(units[earlier[-1]], forms[:at], rest))):
            return earlier[-1]
    return None


def _is_plea(after: list[str], before: list[str]) -> bool:
    """Return whether 주다 is asked for. 고쳐 주세요 is a plea, but 잘 잡아 줘요 is a statement."""
    if after[:3] == ["시", "ㄹ", "수"]:
        return True
    endings = [form for form in after if form != "시"]
    is_urged = endings in (["어"], ["어요"]) and not {"좀", "제발"}.isdisjoint(before)
    return is_urged or (len(endings) == 1 and bool(_IMPERATIVE.fullmatch(endings[0])))


def _is_wish(head: Unit, before: list[str], after: list[str]) -> bool:
    """Return whether a condition is wished for. 선물하면 좋을 것 같아요 is only advice."""
    is_unreal = "겠" in after or "었" in before[-2:] or "주다" in before[-3:]
    if not after:
        return is_unreal and "좀" in before
    is_lacking = head.kind == ADJECTIVE or head.form == "있다" or {"더", "좀", "조금"} & {*before}
    is_likely = is_lacking and not {"을", "ㄹ"}.isdisjoint(after)
    verb = next((form for form in after if len(form) > 1 and form[-1] == "다"), None)
    is_wished = after[0] in _WISHES or verb in _WISHES - {"하다", "되다"}
    return is_wished and bool(is_unreal or is_likely)


def _main_head(units: list[Unit], heads: list[int]) -> int:
    """Return the last head, or an earlier one where that says more.

    The last may only hedge it, as in 작은 것 같다, or be the act that it describes: 늦게 오다.
    """
    for earlier, at in zip(heads[-2::-1], heads[::-1], strict=False):
        between = [x for x in units[earlier + 1 : at] if x.kind[0] != "J" and x.kind != "MAG"]
        kinds, form = [unit.kind for unit in between if unit.kind != "EP"], units[at].form
        is_hedged = kinds[-2:] == ["ETM", "NNB"] or (between and between[-1].form == "편")
        is_linked = kinds in (["EC"], ["ETN"]) and form in ("하다", "되다", "보이다")
        is_manner = kinds == ["EC"] and between[-1].form == "게" and units[at].kind == VERB
        is_manner = is_manner and (units[earlier].kind == ADJECTIVE or form in LIGHT_VERBS)
        is_manner = is_manner and _negated(units, at) == form
        is_manner = is_manner and not (units[earlier].form == "쉽다" and form.endswith("지다"))
        is_linked |= form == "안다" and _negated(units, earlier) != units[earlier].form  # For 않다.
        # In 여운이 남는 영화, the noun is only what the clause before it describes.
        noun = at - (units[at].kind == COPULA)
        is_linked |= (
            units[noun].kind == NOUN
            and units[noun - 1].kind == "ETM"
            and any(unit.kind == "JKS" for unit in units[max(earlier - 3, 0) : earlier])
        )
        if not (is_linked or is_manner or (is_hedged and form in _HEDGES)):
            return at
    return heads[0]


def _negated(units: list[Unit], at: int, predicate: str | None = None) -> str:
    """Return a predicate with 안 or 못 if the units around it deny it an odd number of times."""
    before = units[at - 1] if at else None
    denials = [before.form] if before and before.kind == "MAG" and before.form in NEGATORS else []
    later = [unit for unit in units[at + 1 : at + 9] if unit.kind[0] != "J"]
    for previous, unit in itertools.pairwise(later):
        if previous.form in ("지", "진", "질") and unit.form in NEGATORS:
            denials.append(NEGATORS[unit.form])
        elif previous.form == "수" and unit.form == "없다":
            denials += ["못"] * all(x.form != "밖에" for x in units[at:])
        elif unit.kind in (NOUN, *HEADS):
            break
    predicate = predicate or units[at].form
    return f"{denials[0]} {predicate}" if len(denials) % 2 else predicate


def _target_and_predicate(units: list[Unit], at: int) -> tuple[int | str | None, str, int]:
    """Return the target's unit or its name, the whole predicate, and the unit that heads this."""
    head, nouns = units[at], [n for n in range(at) if units[n].kind == NOUN]
    is_near = nouns and all(x.kind[0] in "JM" for x in units[nouns[-1] + 1 : at])
    near = units[nouns[-1]] if is_near else None
    adverbs = [x.form for x in units[max(at - 2, 0) : at] if x.kind == "MAG"]
    predicate, inner = head.form, None  # The noun inside 맛있다 is the target if there is no other.
    if re.fullmatch(".+[있없]다|맛나다", predicate):
        inner = predicate[:-2]
    elif head.kind == COPULA and (near or adverbs):
        predicate = units[nouns.pop()].form if near else adverbs[-1]
    elif near and near.form in FEELINGS and predicate in LIGHT_VERBS:
        predicate = near.form + "에 " * (units[nouns.pop() + 1].form == "에") + predicate
    elif near and predicate == "하다" and len(near.form) > 1 and units[nouns[-1] + 1].kind != "JKB":
        predicate = units[nouns.pop()].form + predicate  # 반품은 안 했어요
    elif near and near.end == head.start and near.form in ("맛", "재미", "멋"):
        inner = units[nouns.pop()].form
        predicate = inner + predicate
    elif _negated(units, at) == predicate:
        manners = _MANNERS | {"잘"} if predicate in LIGHT_VERBS else _MANNERS
        predicate = " ".join([*[adverb for adverb in adverbs if adverb in manners][:1], predicate])
    ranks = {n: _rank(units, n, at) for n in nouns if is_thing(units[n].form)}
    best = max(ranks, key=lambda n: (ranks[n], n), default=None)
    if best is None or not ranks[best] or (inner and ranks[best] < _BEST_RANK):
        if inner and is_thing(inner):
            return inner, _negated(units, at, predicate.removeprefix(inner)), at
        noun = at - (head.kind == COPULA)
        if units[noun].kind == NOUN and is_thing(predicate) and (said := _modifier(units, noun)):
            return noun, said, noun - 2  # 빠른 배송, 좋은 제품입니다
        return None, _negated(units, at, predicate), at
    is_affirmed = _negated(units, at) == head.form and not re.search("(없|아니)다$", predicate)
    says_little = predicate in LIGHT_VERBS or re.sub("(하|드리)다$", "", predicate) in FEELINGS
    if is_affirmed and says_little and (said := _modifier(units, best)):
        return best, said, best - 2  # 빠른 배송 감사합니다, 이상한 냄새가 나요
    return best, _negated(units, at, predicate), at


def _rank(units: list[Unit], noun: int, head: int) -> int:
    """Return how well a noun suits as the head's target, or 0 if it cannot be that."""
    following = units[noun + 1]
    if following.kind == COPULA or following.kind in ("JKG", "JC") or following.form == "대비":
        return 0
    if following.kind == NOUN and noun + 1 < head and is_thing(following.form):
        return 0  # It modifies the next noun.
    if following.kind == "JKB":
        return int(following.form == "에" and stem_of(units[head].form) in FEELINGS)
    is_subject = following.kind in ("JKS", "JKC", "JX") or following.kind[0] != "J"
    is_near = not any(unit.kind in HEADS for unit in units[noun + 1 : head])
    return 1 + is_subject + 2 * is_near


def _coordinated(units: list[Unit], noun: int | None) -> tuple[str, ...]:
    """Return the noun with the one that modifies it, and those that are joined to it by "and"."""
    targets: list[str] = []
    while noun is not None and noun >= 0 and units[noun].kind == NOUN:
        if not is_thing(name := units[noun].form):
            break
        marker = units[noun + 1].form if noun + 1 < len(units) else ""
        before = units[noun - 1]
        if noun and before.kind == NOUN and is_thing(before.form):
            name, noun = f"{before.form} {name}", noun - 1
        targets.insert(0, name)
        link = units[noun - 1]
        is_joined = link.kind == "JC" or link.form == "," or link.form == marker == "도"
        noun = noun - 2 if is_joined else None
    return tuple(dict.fromkeys(targets))


def _modifier(units: list[Unit], noun: int) -> str | None:
    """Return the adjective that stands before a noun."""
    is_modified = noun > 1 and units[noun - 1].kind == "ETM" and units[noun - 2].kind == ADJECTIVE
    is_told = is_modified and units[noun - 2].form not in LIGHT_VERBS
    return _negated(units, noun - 2) if is_told else None
