"""The spelling rule "syllables", which also rewrites some Southern words, such as 리사이틀."""

import regex

_JAMO_PER_INITIAL = 21 * 28
_NIEUN, _IEUNG = 2, 11
_IOTATED_VOWELS = {2, 6, 7, 12, 17, 20}  # ㅑ ㅕ ㅖ ㅛ ㅠ ㅣ

# Southern words, even loanwords, hardly ever begin with these syllables.
_ALWAYS = "녀념녕뇨략량력련렬렴렵령례룡륙륜률륭"
# These also begin loanwords and names, such as 로봇 and 리그, so the second syllable decides.
_BEFORE = {
    "라": "렬침",
    "락": "관후하원선",
    "란": "동폭민입",
    "람": "용발",
    "랍": "치",
    "랑": "비독만",
    "래": "일년달주왕",
    "랭": "전동각정담장방혹",
    "려": "행객권관단론",
    "로": "동력인선출골후임예령화년",
    "록": "색음화",
    "론": "의쟁문리평난란거설박",
    "롱": "담구락",
    "뢰": "물",
    "료": "리금구양소",
    "루": "출설적계락명",
    "류": "행통출혈학입형사지동역실의",
    "리": "용해유익론상념행윤혼탈득자성륙발력치사",
    "린": "근접",
    "림": "시업명무산",
    "립": "장법증체각국후",
    "닉": "명",
    "년": "령말초례금",
}
_NORTHERN = regex.compile(
    "(?<![가-힣0-9])(?:"
    + "|".join([f"[{_ALWAYS}](?=[가-힣])", *(f"{k}(?=[{v}])" for k, v in _BEFORE.items())])
    + ")"
)


def southern(word: str) -> str:
    """Apply the South's initial-sound rule. The word keeps its length, and so its offsets."""
    return _NORTHERN.sub(_soften, word)


def _soften(match: "regex.Match[str]") -> str:
    rest = (ord(match.group()) - ord("가")) % _JAMO_PER_INITIAL
    initial = _IEUNG if rest // 28 in _IOTATED_VOWELS else _NIEUN
    return chr(ord("가") + initial * _JAMO_PER_INITIAL + rest)
