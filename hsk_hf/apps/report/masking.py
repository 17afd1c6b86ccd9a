"""Mask phone, card and identity numbers and e-mail addresses in texts that will be passed on.

The patterns follow Korea's and China's numbering plans, so that dates, prices and counts stay.
"""

import regex

from hsk_hf.text.words import INVISIBLE

MASK = "*"
# Full-width forms and ideographic stops become ASCII, one for one, which keeps the offsets.
_TO_ASCII = {point: point - 0xFEE0 for point in range(0xFF01, 0xFF5F)} | {ord("。"): ord(".")}

_GAP = rf"[\s\p{{Pd}}−ㅡ~._/·ㆍ(){INVISIBLE}]{{0,3}}"  # What people put between groups of digits.
_MONTH_DAY = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_NO_UNIT = r"(?! ?(?:원(?![래하해본인치])|달러|위안|[元块円]|won\b)|[개건명회년個个件])"
_NO_ORDER = r"(?<!(?:주문|송장|订单|运单) ?(?:번호|号)?[은는이가]?[ :]{0,3})"
_FOUR = r"(?:\d{4}|[*x]{4})"  # The writer may have hidden a part.
_KOREAN_AREA = r"(?:1[016789]|2|[3-6][1-5]|[78]0|50\d?)"

_NUMBERS = {
    "Korean phone": rf"(?:0|(?:00)?82{_GAP}0?{_GAP}){_KOREAN_AREA}{_GAP}\d{{3,4}}{_GAP}\d{{4}}",
    "Korean mobile, spelled out": (
        rf"[0o공영]{_GAP}[1일]{_GAP}[0o공영](?:{_GAP}[\do공영일이삼사오육칠팔구]){{8}}"
    ),
    "Korean mobile whose zero a spreadsheet dropped": r"^10[2-9]\d{7}(?=(?:\.0)?$)",
    "Korean service line": (
        rf"1(?:[568](?:([1-9])\1)|661|668|670|[68]00(?!.\d\d00))[-. ]\d{{4}}{_NO_UNIT}"
    ),
    "Chinese mobile": (
        rf"(?:(?:00)?86{_GAP})?1[3-9]\d{_GAP}\d{{4}}{_GAP}\d{{4}}(?<!0{{6}}){_NO_UNIT}"
    ),
    "Chinese landline": rf"0(?:10|2\d|[3-9]\d\d)[-) ]{{1,2}}[2-9]\d{{2,3}}{_GAP}\d{{4}}",
    "international phone": (
        rf"(?<=\+)[1-9]\d{{0,2}}(?:{_GAP}\d{{2,4}}){{3,4}}(?<=(?:\d{_GAP}){{10}}){_NO_UNIT}"
    ),
    "resident registration": (
        rf"{_NO_ORDER}(?:\d\d{_MONTH_DAY}{_GAP}|\d{{6}} ?- ?)[1-8](?:\d{{6}}|[*x]{{6}}){_NO_UNIT}"
    ),
    "Chinese identity": rf"[1-8]\d{{5}}{_GAP}(?:19|20)\d\d{_GAP}{_MONTH_DAY}{_GAP}\d{{3}}[\dx]",
    # Sixteen digits that begin with a year are an order's number, or a list of years.
    "card": (
        rf"{_NO_ORDER}(?!20[0-3]\d|(?:\d\d00{_GAP}){{4}})"
        rf"(?:62\d\d(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}|\d{{4}}(?:{_GAP}{_FOUR}){{3}}"
        rf"|3\d{{3}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}){_NO_UNIT}"
    ),
}
_AT = r" ?(?:@|%40|골뱅이|[(\[]at[)\]]) ?"
_DOT = r"(?:\.| ?(?:닷|[(\[]dot[)\]]) ?)"
# Every repetition is bounded, so the search takes linear time.
_ADDRESS = (
    rf"(?:(?<![a-z\d])[a-z\d][a-z\d._+-]{{0,63}}|[\p{{Hangul}}\p{{Han}}]{{1,8}}(?=@)){_AT}"
    rf"(?:(?:[a-z\d-]{{1,63}}{_DOT}){{1,4}}(?:[a-z]{{2,24}}|컴|넷)|naver|gmail|daum|hanmail|nate|네이버|지메일)"
)
# Each is searched for alone, since one kind of number can begin like another.
_PATTERNS = [
    *(regex.compile(rf"(?<!\d)(?:{number})(?!\d)", regex.I) for number in _NUMBERS.values()),
    regex.compile(_ADDRESS, regex.I),
]
_HINT = regex.compile(rf"\d{{4}}|[0o공영]{_GAP}[1일]|\+ ?\d|{_AT}", regex.I)


def mask_personal_data(text: str) -> str:
    """Return `text` with a `*` for each letter and digit of such data. Its length stays."""
    folded = text.translate(_TO_ASCII)
    if not _HINT.search(folded):
        return text
    characters = list(text)
    for pattern in _PATTERNS:
        for match in pattern.finditer(folded):
            for at in range(*match.span()):
                if text[at].isalnum():
                    characters[at] = MASK
    return "".join(characters)
