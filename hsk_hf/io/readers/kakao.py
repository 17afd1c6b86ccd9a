"""KakaoTalk's exports from Windows, Android and iOS: a row for each message."""

import re
from collections.abc import Iterator

from hsk_hf.io.dates import parse_date

COLUMNS = ["date", "sender", "text"]
MAC_COLUMNS = ["Date", "User", "Message"]  # A Mac exports a CSV file.

_DAY = r"(?:\d{4}[년.] ?\d\d?[월.] ?\d\d?[일.]?|(?:[A-Z][a-z]+, )?[A-Z][a-z]+ \d\d?, \d{4})"
_CLOCK = r"(?:(?:오[전후]|[AP]M) )?\d\d?:\d\d(?::\d\d)?(?:\s[AP]M)?"
_STAMP = rf"{_DAY}(?:,| at)? {_CLOCK}"
_ON_PC = re.compile(rf"\[(?P<sender>.+?)\] \[(?P<clock>{_CLOCK})\](?: |$)")
_ON_PHONE = re.compile(rf"(?P<stamp>{_STAMP}), (?P<sender>.+?) :(?: |$)")
_PC_DAY = re.compile(rf"-{{5,}} ?({_DAY})(?: .요일)? ?-{{5,}}\s*$")
# A phone's notice has a time and no sender. Its line for a new day has a time or a weekday.
_PHONE_NOTICE = re.compile(rf"{_STAMP}(?:[,:] |\s*$)|(?:{_DAY} .요일|[A-Z][a-z]+day, {_DAY})\s*$")
_SAVED = re.compile(r"(?:저장한 날짜|Date Saved) ?: ")
# On a computer only its words show a notice.
NOTICE = re.compile(
    r"(?:.+님(?:이 (?:들어왔|나갔|부?방장이 되었)|을 (?:초대했|초대하였|내보냈)|으로 변경되었)"
    r"|채팅방 관리자가 메시지를 가렸|메시지가 삭제되었)습니다\.(?:\s*$|\s*(?:운영정책|타인, 기관))"
    r"|운영정책을 위반한 메시지로|.+ (?:joined|left) this chatroom\.\s*$"
)


def is_export(head: list[str]) -> bool:
    """An export begins with its title, or has been cut to begin with a day or a message."""
    begins = any(one.match(head[0]) for one in (_ON_PC, _ON_PHONE, _PC_DAY, _PHONE_NOTICE))
    has_messages = any(_ON_PC.match(line) or _ON_PHONE.match(line) for line in head)
    return any(map(_SAVED.match, head[:3])) or (begins and has_messages)


def messages(lines: Iterator[str], first_line: int) -> Iterator[tuple[str, list[str | None]]]:
    """Any other line continues the message above it, unless a notice or the title came last."""
    cells: list[str | None] = []
    day, where, text = "", "", [""]
    for number, line in enumerate(lines, first_line):
        found, new_day = _ON_PHONE.match(line) or _ON_PC.match(line), _PC_DAY.match(line)
        if not (found or new_day or _PHONE_NOTICE.match(line) or (day and NOTICE.match(line))):
            text.append(line)
            continue
        if cells:
            yield where, [*cells, "".join(text).strip()]
        day, cells = new_day[1] if new_day else day, []
        if found:
            sent = parse_date(
                found["stamp"] if found.re is _ON_PHONE else f"{day} {found['clock']}"
            )
            cells = [f"{sent:%Y-%m-%d %H:%M}" if sent else None, found["sender"]]
            where, text = f"line {number}", [line[found.end() :]]
    if cells:
        yield where, [*cells, "".join(text).strip()]
