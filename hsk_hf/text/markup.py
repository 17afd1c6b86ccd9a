"""Read HTML tags and entities, as search and comment APIs leave them, as the text they stand for.

An HTML parser cannot do this job, since it takes the titles in `<Love Letter>` and the comparison
in `a<b, c>d` for tags. Here a tag is a known element whose first attribute, if any, has a value.
"""

import html
import html.entities
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_BLOCKS = """article aside blockquote body br caption center dd details div dl dt figcaption figure
footer form h1 h2 h3 h4 h5 h6 head header hr html li main nav ol p pre section summary table tbody
tfoot thead title tr ul"""
_SEPARATE = "audio button embed iframe img input link meta option source td th video"
_INLINE = """a abbr b big cite code col colgroup del em font i ins kbd label mark nobr o:p q s small
span strike strong sub sup time tt u wbr"""
# What each element leaves in the text.
_ELEMENTS = {
    name: gap
    for names, gap in ((_BLOCKS, "\n"), (_SEPARATE, " "), (_INLINE, ""))
    for name in names.split()
}

# No part reads past the next place where it could begin, so the search takes linear time.
_VALUE = r"""\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)"""
_MARKUP = re.compile(
    r"<!--(?:(?!<!--).)*?-->|<!doctype[^<>]*+>"
    r"|<(?P<code>script|style)\b(?:(?!<(?:script|style)\b).)*?</(?P=code)>"
    rf"|</?(?P<element>[a-z][a-z\d:]*+)(?:\s++[\w:-]++{_VALUE}(?:\s*+[\w:-]++(?:{_VALUE})?)*+)?"
    r"\s*+/?>"
    r"|&(?:#\d{1,7}|#x[\da-f]{1,6}|(?P<entity>[a-z][a-z\d]{1,31}));",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_ITEM_LABEL = re.compile("<[A-Z]>")  # As in "<A>안과 <B>안", unless the text closes it.
_CLOSED_LETTER = re.compile("</([A-Z])>")


class PlainText(NamedTuple):
    """A text without its markup. Character i came from source[starts[i]:ends[i]]."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    @classmethod
    def of(cls, source: str) -> "PlainText":
        """Return the plain text of any source, with markup or without."""
        return strip_markup(source) or cls(source, range(len(source)), range(1, len(source) + 1))

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Convert offsets into the source to offsets into the plain text."""
        return bisect_left(self.starts, start), bisect_left(self.starts, end)

    def excerpt(self, start: int, end: int) -> str:
        """Return `source[start:end]` without its markup."""
        return self.text[slice(*self.span(start, end))]


def plain_text(text: str) -> str:
    """Return the text that a reader of its markup would see."""
    return PlainText.of(text).text


def strip_markup(source: str) -> PlainText | None:
    """Return the plain text with its offsets, or None if `source` holds no markup."""
    if "<" not in source and "&" not in source:
        return None
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    position = 0
    for start, end, replacement in _replacements(source):
        parts += source[position:start], replacement
        starts += *range(position, start), *[start] * len(replacement)
        ends += *range(position + 1, start + 1), *[end] * len(replacement)
        position = end
    if not parts:
        return None
    starts += range(position, len(source))
    ends += range(position + 1, len(source) + 1)
    return PlainText("".join([*parts, source[position:]]), starts, ends)


def _replacements(source: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start and the end of each tag or entity, and the text that it stands for."""
    closed = set(_CLOSED_LETTER.findall(source))
    for match in _MARKUP.finditer(source):
        if element := match["element"]:
            is_label = _ITEM_LABEL.fullmatch(match[0]) and element not in closed
            if element.lower() in _ELEMENTS and not is_label:
                yield *match.span(), _ELEMENTS[element.lower()]
        elif match[0].startswith("<"):
            yield *match.span(), ""
        elif not match["entity"] or f"{match['entity']};" in html.entities.html5:
            yield *match.span(), html.unescape(match[0])
