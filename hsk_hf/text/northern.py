"""Korean as written in the North and in China keeps initial ㄹ and ㄴ, as in 로동 and 녀자."""

import re
from pathlib import Path

_JAMO_PER_INITIAL = 21 * 28
_NIEUN, _IEUNG = 2, 11
_IOTATED_VOWELS = {2, 6, 7, 12, 17, 20}  # ㅑ ㅕ ㅖ ㅛ ㅠ ㅣ

_LIST = Path(__file__).with_name("northern-words.txt").read_text("utf-8")
_MARKS = dict(re.findall(r"(?m)^([가-힣]+)([*-]?)$", _LIST))
_CONTINUATIONS = "|".join(re.findall(r"(?m)^\+(.+)$", _LIST))
_VERB = (
    "[했됐된될됨됩돼할합적]|하[고기는니다더던도려며면세시여였자지게겠거느므]|한[다것뒤후데]|되[가-힣]"
    "|해[서야도주줘준줄보봐본오온왔달]|시[키켜켰킨킬]|당[하한할해했]|스[럽러런]|(?:하라고?|함[을에은])$"
)
# A name is often a listed word and one syllable (리용호, 리해나, 리유은, 리유한), so few such
# syllables count: no 나 or 인, no 은 after a vowel, and no 한 or 해 in a word led by a surname.
_PARTICLES = (
    "들?(?:(?:에게|에서|한테|으로|부터|까지|보다|처럼|마다|조차|마저|밖에|대로|[에로와과만뿐])"
    "[서써나]?){0,3}(?:[이가는을를의도다]|(?<![유해리화후조야])은|(?<![량려로류륙리림].)[한해]"
    "|이[라란며고나든요]|인[데가지]|(?:이?(?:라[고는며면]|였)|이[었다기므]|이지만|입니|뿐아|[간중별][에의]).*)?$"
)
_FOLLOWERS = {"": f"{_VERB}|{_CONTINUATIONS}|{_PARTICLES}", "-": _VERB, "*": ""}
_FOLLOWS = {mark: re.compile(pattern).match for mark, pattern in _FOLLOWERS.items()}
_INITIALS = "".join({stem[0] for stem in _MARKS})
# After a letter, a number or a closing mark, 로선 and 년말 are endings: LG로선, 2020년말.
_CANDIDATE = re.compile(rf"[{_INITIALS}](?<![\w%)\]’”〉》」』].)(?<!\w['\"].)[가-힣]+")
_LONGEST = max(map(len, _MARKS))


def southern(word: str) -> str:
    """Apply the South's initial-sound rule to known Northern words, keeping the word's length."""
    return _CANDIDATE.sub(_soften, word)


def _soften(match: re.Match[str]) -> str:
    run = match.group()
    for end in range(2, min(len(run), _LONGEST) + 1):
        if (mark := _MARKS.get(run[:end])) is not None and _FOLLOWS[mark](run, end):
            rest = (ord(run[0]) - ord("가")) % _JAMO_PER_INITIAL
            initial = _IEUNG if rest // 28 in _IOTATED_VOWELS else _NIEUN
            return chr(ord("가") + initial * _JAMO_PER_INITIAL + rest) + run[1:]
    return run
