"""Text files with a format of their own: KakaoTalk's chats, the Sejong corpus, and fastText."""

import html
import itertools
import re
from collections.abc import Iterator

from hsk_hf.io.dates import parse_date

Lines = Iterator[tuple[int, str]]  # With their numbers.
Records = Iterator[tuple[str, list[str | None]]]  # Where each row is, and its cells.

MAC_CHAT_COLUMNS = ["Date", "User", "Message"]  # A Mac exports a CSV file.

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
CHAT_NOTICE = re.compile(
    r"(?:.+님(?:이 (?:들어왔|나갔|부?방장이 되었)|을 (?:초대했|초대하였|내보냈)|으로 변경되었)"
    r"|채팅방 관리자가 메시지를 가렸|메시지가 삭제되었)습니다\.(?:\s*$|\s*(?:운영정책|타인, 기관))"
    r"|운영정책을 위반한 메시지로|.+ (?:joined|left) this chatroom\.\s*$"
)

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")

_SEJONG_START = re.compile(r"\s*<(?:!DOCTYPE\s+)?(?:tei\.2|teiHeader)\b", re.IGNORECASE)
_SEJONG_WORD = re.compile(r"[0-9A-Z_]{4,12}-\d{5,10}\t([^\t]+)\t(.*)")
_SEJONG_TAG = re.compile(r"<(/?)([a-z][\w.]*+)(?:\s[^<>]*+)?>|<!DOCTYPE[^<>]*+>", re.IGNORECASE)
_SEJONG_BLOCKS = {"p", "s", "l", "u", "head", "body", "text", "date", "source"}


def recognise(head: list[str], lines: Lines) -> tuple[list[str], Records] | None:
    """Return the columns and the rows of a file that begins with `head`, if it is one of these."""
    if _FASTTEXT_LABEL.search(head[0]):
        return ["text", "label"], _fasttext(lines)
    if _is_chat(head):
        return ["date", "sender", "text"], _messages(lines)
    words = (line for line in head if line.strip() and not _SEJONG_TAG.match(line))
    if any(map(_SEJONG_START.match, head[:2])) or _SEJONG_WORD.match(next(words, "")):
        return ["text"], _sejong_sentences(lines)
    return None


def _fasttext(lines: Lines) -> Records:
    for number, line in lines:
        labels = "|".join(_FASTTEXT_LABEL.findall(line))
        yield f"line {number}", [_FASTTEXT_LABEL.sub("", line).strip(), labels]


def _sejong_sentences(lines: Lines) -> Records:
    """Yield the sentences of a tagged or a parsed file, or the paragraphs of a raw one."""
    words: list[str] = []
    start, in_header, in_tree, has_blocks = 0, False, False, False
    for number, line in itertools.chain(lines, [(0, "</p>")]):
        tags = {(closing, name.lower()) for closing, name in _SEJONG_TAG.findall(line)}
        if in_header or ("", "teiheader") in tags:
            in_header = ("/", "teiheader") not in tags
            continue
        word = _SEJONG_WORD.match(line)
        content = word[1] if word else html.unescape(_SEJONG_TAG.sub("", line)).strip()
        is_end = any(closing and name in _SEJONG_BLOCKS for closing, name in tags)
        has_blocks |= any(name in ("p", "s") for _, name in tags)
        if line.startswith(";"):  # A treebank has the sentence here, and then its brackets.
            content, is_end, in_tree = content[1:].strip(), True, True
        elif in_tree and content.startswith("("):
            continue
        elif word and _SEJONG_TAG.fullmatch(content):  # Some files number their tags too.
            content = ""
        elif not has_blocks:
            is_end |= not word or word[2].rstrip().endswith("/SF")
        if content:
            start = start if words else number
            words.append(content)
        if is_end and words:
            yield f"line {start}", [" ".join(words)]
            words = []


def _is_chat(head: list[str]) -> bool:
    """An export begins with its title, or has been cut to begin with a day or a message."""
    begins = any(start.match(head[0]) for start in (_ON_PC, _ON_PHONE, _PC_DAY, _PHONE_NOTICE))
    has_messages = any(_ON_PC.match(line) or _ON_PHONE.match(line) for line in head)
    return any(map(_SAVED.match, head[:3])) or (begins and has_messages)


def _messages(lines: Lines) -> Records:
    """Yield each message, with the lines after it up to the next message, day or notice."""
    cells: list[str | None] = []
    day, where, text = "", "", [""]
    for number, line in lines:
        message, new_day = _ON_PHONE.match(line) or _ON_PC.match(line), _PC_DAY.match(line)
        if not (
            message or new_day or _PHONE_NOTICE.match(line) or (day and CHAT_NOTICE.match(line))
        ):
            text.append(line)
            continue
        if cells:
            yield where, [*cells, "".join(text).strip()]
        day, cells = new_day[1] if new_day else day, []
        if message:
            sent = parse_date(
                message["stamp"] if message.re is _ON_PHONE else f"{day} {message['clock']}"
            )
            cells = [f"{sent:%Y-%m-%d %H:%M}" if sent else None, message["sender"]]
            where, text = f"line {number}", [line[message.end() :]]
    if cells:
        yield where, [*cells, "".join(text).strip()]
