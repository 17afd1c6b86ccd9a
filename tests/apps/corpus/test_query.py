"""The query language: what its parts match, against brute force too, and what it refuses."""

import functools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsk_hf import InputError
from hsk_hf.apps.corpus.query import Query, restriction
from tests.apps.corpus.trees import tree

SENTENCE = tree(
    "나는 나+는 NP+JX 5 nsubj",
    "Café에서 Café+에서 SL+JKB 5 obl",
    "쓴 쓰+ㄴ VA+ETM 4 acl",
    "차를 차+를 NNG+JKO 5 obj",
    "마시고있다. 마시+고+있+다+. VV+EC+VX+EF+SF 0 root",
)


def letters(text):
    return tree(*(f"{letter} {letter} NNG 0 root" for letter in text))


def spans(query, sentence):
    return [(match.start, match.words.stop) for match in Query(query).matches(sentence)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('[tag="JK.*"]', [(1, 2), (3, 4)]),
        ('[pos!="J.*"]', [(2, 3), (4, 5)]),
        (r'[tag="NNG\+J.*"]', [(3, 4)]),
        ('[lemma="있다"]', [(4, 5)]),
        ('[lemma="에.*"]', [(1, 2)]),
        ('[lemma="\u11ab"]', [(2, 3)]),
        ('[morpheme="쓰다/VA"]', [(2, 3)]),
        ('"쓴" ("물을"|"차를")', [(2, 4)]),
        ('"나는" | [deprel="acl"] []', [(0, 1), (2, 4)]),
        ('([tag="J.*"] []){2}', [(1, 5)]),
        ('"나는" []{,2}', [(0, 3)]),
        ('<s> [tag="J.*"]', [(0, 1)]),
        ("[] </s>", [(4, 5)]),
        ("<s/>", [(0, 5)]),
        ('<s/> containing "쓴"', [(0, 5)]),
        ('1:[tag="ETM"] @[] within <s/>', [(2, 4)]),
        ('"쓴" within s;', [(2, 3)]),
        ('"café.*"', []),
        ('"café.*"%c', [(1, 2)]),
        ('[word="cafe에서" %cd]', [(1, 2)]),
        ('[lc="café에서"]', [(1, 2)]),
        ('[word=="차."]', []),
        ('"차."%l', []),
        ('[word=="마시고있다."]', [(4, 5)]),
        ('![tag="J.*"] "차를"', [(2, 4)]),
        ('[head_lemma="마시다" & !(relation="obl" | word="나는")]', [(3, 4)]),
    ],
)
def test_queries_as_people_write_them_for_other_tools(query, expected):
    assert spans(query, SENTENCE) == expected


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ('[word="가"] [wrod="나"]', 'character 13: [word="가"] [▶wrod'),
        ('[word="가"', 'character 10: [word="가"▶'),
        ('[word="가]', '[word=▶"가]'),
        ('[word="(가"]', "regular expression"),
        ('"가"%x', '"가"▶%x'),
        ("[]{3,2}", "[]▶{3,2}"),
        ('[word="(a{999}){999}"]', "repeats too often"),
        ("(((([]{0}){99}){99}){99}){99} []", "parts"),
        ("[" + "(" * 99, "levels"),
        ("(" * 99, "levels"),
        ("[]?", "optional"),
        ("<s> </s>", "optional"),
        ('"가" <s> "나"', "cannot match"),
        ('</s> "나"', "cannot match"),
        ("a:[] b:[] :: a.tag = b.tag", "labels cannot be compared"),
        ("[] within <np/>", "<▶np"),
        ("", "character 1"),
    ],
)
def test_a_faulty_query_is_pointed_at(query, place):
    with pytest.raises(InputError, match=re.escape(place)):
        Query(query)


def test_a_word_in_old_hangul_is_matched_as_it_is_written():
    assert spans('"\u1112\u119e\u11ab글"', letters(["한글", "\u1112\u119e\u11ab글"])) == [(1, 2)]


def test_nested_repeats_do_not_backtrack():
    """Backtracking would try more ways than the test could wait for."""
    query = "(" * 25 + '"a" | []' + ")*" * 25 + ' "b" []* "a"'
    assert spans(query, letters("a" * 300 + "b")) == []


def test_a_pattern_that_backtracks_is_refused(monkeypatch):
    monkeypatch.setattr("hsk_hf.apps.corpus.fields.SPARE_SECONDS", 0.02)
    with pytest.raises(InputError, match="takes too long"):
        spans(r'"(a|aa)+\1c(?<!ac)"', letters(["a" * 90 + "c"]))


NAMES = st.text("가a1 \n\t\"'“”\\^$.*+?()[]{}|/<>%-", min_size=1)


@given(NAMES, NAMES)
def test_any_column_and_value_can_be_quoted(column, value):
    query = Query("[]" + restriction(column, value))
    (((name, *_), pattern, _),) = query.restrictions
    assert (name, pattern.accepts([value]), pattern.accepts([value * 2])) == (column, 1, 0)


PIECES = [
    *'[]()&|!=?*+"\\{}@:; ',
    *("word", "head_tag", "a:", "<s>", "</s>", "<s/>", "within", "<doc", "/>", "%c", "!="),
    *('"가"', '"(?"', "{1,2}", "{²}", "\ud800", '"\\p{x}"', "[word=", '[tag="NNG"]'),
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_query_runs_or_is_refused(pieces):
    try:
        matched = spans("".join(pieces), letters("가나가"))
    except InputError as error:
        assert "query" in str(error)
    else:
        assert all(0 <= start < stop <= 3 for start, stop in matched)


# A part is a query's text, and a function from a text and a start to each way in which it matches
# there: its end, and the positions that the label x took.
def word(source, accepted):
    return source, lambda text, at: {(at + 1, ())} if text[at : at + 1] in accepted else set()


def series(first, second):
    def ways(text, at):
        return {(end, x + y) for mid, x in first[1](text, at) for end, y in second[1](text, mid)}

    return f"{first[0]} {second[0]}", ways


def choice(first, second):
    return f"({first[0]} | {second[0]})", lambda text, at: first[1](text, at) | second[1](text, at)


def repeat(part, count):
    def ways(text, at):
        latest, every = {(at, ())}, set()
        for times in range(most + 1):
            every |= latest if times >= least else set()
            latest = {(end, x + y) for mid, x in latest for end, y in part[1](text, mid)}
        return every

    source, least, most = count
    return f"({part[0]}){source}", functools.cache(ways)


def labelled(part):
    def ways(text, at):
        return {(end, tuple(range(at, end))) for end, _ in part[1](text, at)}

    return f"x:({part[0]})", ways


LEAVES = [
    *(word('"a"', ["a"]), word('"b"', ["b"]), word("[]", [*"abc"])),
    word('[word!="a" & (lemma="a|b" | word="c")]', [*"bc"]),
    ("<s>", lambda text, at: {(at, ())} if at == 0 else set()),
    ("</s>", lambda text, at: {(at, ())} if at == len(text) else set()),
]
COUNTS = [("?", 0, 1), ("*", 0, 7), ("+", 1, 7), ("{2}", 2, 2), ("{1,2}", 1, 2), ("{2,}", 2, 7)]
PARTS = st.recursive(
    st.sampled_from(LEAVES),
    lambda parts: st.one_of(
        *(st.builds(join, parts, parts) for join in (series, series, choice)),
        st.builds(repeat, parts, st.sampled_from(COUNTS)),
        st.builds(labelled, parts),
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(PARTS, st.lists(st.text("abc", min_size=1, max_size=7), min_size=3, max_size=3))
def test_matches_and_labels_are_those_of_brute_force(part, texts):
    source, ways = part
    try:
        query = Query(source)
    except InputError as error:
        if "optional" in str(error):
            assert ways("", 0)
        else:
            assert not any(ways(text, at) for text in texts for at in range(len(text)))
        return
    for text in texts:
        expected = []
        for start in range(len(text)):
            stop = max((end for end, _ in ways(text, start)), default=0)
            if stop > max((end for _, end in expected), default=0):
                expected.append((start, stop))
        matches = list(query.matches(letters(text)))
        assert [(match.start, match.words.stop) for match in matches] == expected
        for match in matches:
            taken = (at for at, x in enumerate(match.brackets, match.start) if x.labels)
            assert (match.words.stop, tuple(taken)) in ways(text, match.start)
