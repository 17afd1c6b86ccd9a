"""Tags and entities are read as the text that they stand for, and offsets stay the user's."""

import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsk_hf.inference import classify, load_to_run
from hsk_hf.text.markup import PlainText, plain_text, strip_markup
from hsk_hf.text.words import split_words
from tests.helpers import FIXTURES

MARKED = "<b>새 우산</b>을 &quot;반값&quot;에 샀는데<br />손잡이가 <font color=red>약해</font>요"
PLAIN = '새 우산을 "반값"에 샀는데\n손잡이가 약해요'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (MARKED, PLAIN),
        ("<P>하나</P><p>둘", "\n하나\n\n둘"),
        ("<td>가</td><td>나</td>", " 가  나 "),
        ('<a href="/?a=1&b=2" download>여기</a>를', "여기를"),
        ("<img src='a.png' alt='1>0'/>사진", " 사진"),
        ("앞<!-- 숨긴\n말 -->뒤", "앞뒤"),
        ("<style>b { color: red }</style><script>if (a<b) go()</script>글", "글"),
        ("<B>굵게</B>", "굵게"),
        ("&#39;&#xAC00;&#44032;&apos;&nbsp;&amp;", "'가가'\xa0&"),
        ("&lt;b&gt; &amp;lt;", "<b> &lt;"),  # What an entity gives is not read again.
    ],
)
def test_markup_is_read_as_its_text(source, expected):
    assert plain_text(source) == expected


@pytest.mark.parametrize(
    "text",
    [
        "<속보> 첫눈",
        "a<b",
        "a<b, c>d",
        "영화 <Love Letter>와 <A Star Is Born>",
        "<A>안과 <B>안",
        "AT&T와 R&D; Q&A",
        "?a=1&copy=2",
        "좋아요 >_< <3",
        "<!-- 닫지 않은 말",
    ],
)
def test_what_only_looks_like_markup_is_text(text):
    assert (strip_markup(text), plain_text(text)) == (None, text)


words = st.text('가나다ab1"&<', min_size=1, max_size=4)
gaps = st.sampled_from([" ", "<br>", "&nbsp;", "</p> <p class='a b'>", "<!-- 빈 칸 --> "])
inline = st.sampled_from(["", "<b>", "</b>", '<a href="x y">'])


@given(st.lists(st.tuples(words, inline, gaps), min_size=1, max_size=6))
def test_offsets_point_into_the_users_text(parts):
    source = "".join(tag + tag.join(map(html.escape, word)) + gap for word, tag, gap in parts)
    eojeols, plain = split_words(source), PlainText.of(source)
    assert [eojeol.text for eojeol in eojeols] == [word for word, _, _ in parts]
    for eojeol in eojeols:
        letters = [source[start:end] for start, end in zip(eojeol.starts, eojeol.ends, strict=True)]
        assert letters == list(map(html.escape, eojeol.text))
        assert plain.excerpt(eojeol.starts[0], eojeol.ends[-1]) == eojeol.text


@pytest.mark.parametrize("name", ["news-topics", "sentiment"])
def test_a_shipped_model_answers_alike_with_and_without_markup(name):
    marked, plain = classify(*load_to_run(name), [MARKED, PLAIN])
    assert marked.scores == pytest.approx(plain.scores, abs=1e-5)
    spans = [PlainText.of(MARKED).span(x.start, x.end) for x in marked.phrases + marked.evidence]
    assert spans == [(x.start, x.end) for x in plain.phrases + plain.evidence]


def test_a_model_of_the_last_release_keeps_its_answer():
    folder = FIXTURES / "format-3-single-label"
    rows = json.loads((folder / "expected.json").read_bytes())
    (expected,) = (row for row in rows if "<br>" in row["text"])
    texts = [expected["text"], plain_text(expected["text"])]
    marked, plain = classify(*load_to_run(str(folder)), texts)
    assert marked.scores == pytest.approx(expected["scores"], abs=1e-4)
    assert [x.text for x in marked.phrases] == [x["text"] for x in expected["phrases"]]
    assert marked.scores != pytest.approx(plain.scores, abs=1e-4)
