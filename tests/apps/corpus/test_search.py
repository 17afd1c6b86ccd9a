import csv
import io
import itertools
import json
import re
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsk_hf import InputError
from hsk_hf.apps.corpus.query import Query
from hsk_hf.io.parses import CorpusWord
from tests.helpers import FIXTURES, python

ROWS = [
    {"text": "동생은 선물을 받았다. 나는 갈 수 있다.", "genre": "소설"},
    {"text": "회사가 상을 받고, 돈을 썼다.", "genre": "기사"},
    {"text": "로동자는 쉴 수 있었다", "genre": "기사"},
]
SAVED = FIXTURES / "format-3-parses"


@pytest.fixture
def texts(tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps(ROWS))
    return file


def lines(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


@pytest.mark.parametrize("saved", [None, "a.conllu", "a.jsonl", "conllu.txt"])
def test_texts_and_their_saved_parses_give_the_same_matches(hsk, texts, tmp_path, saved):
    source = tmp_path / saved if saved else texts
    if saved:
        name = "conllu" if "conllu" in saved else "jsonl"
        hsk("parse", "--input", texts, "--format", name, "--output", source)
    for query, expected in {
        '[relation="obj" & head_word="받.*"]': ["선물을", "상을"],
        '[word="수"] [word="있.*"]': ["수 있다.", "수 있었다"],
        '[lemma="받다"]': ["받았다.", "받고,"],
        '"받고" []{0,2} [tag="EF"]': ["받고, 돈을 썼다."],
        '[morpheme="을/JKO" & !(lemma="상" | head_lemma="쓰다")]': ["선물을"],
        '[tag="ETD"] [tag="NNB"]': ["갈 수", "쉴 수"],
        '[word="받"]': [],
    }.items():
        found = lines(hsk("search", query, "--input", source, "--format", "jsonl"))
        assert [one["match"] for one in found] == expected
    (found,) = lines(hsk("search", '[southern="노동자는"]', "--input", source, "--format", "jsonl"))
    assert (found["lemma"], found["right"], found["genre"]) == ("로동자+는", "쉴 수 있었다", "기사")


def test_a_saved_tree_is_taken_as_given_and_needs_no_torch(tmp_path):
    rows = [
        "1-2\t난\t_\t_\t_\t_\t_\t_\t_\t_",
        "1\t나\t나\t_\tnpp\t_\t3\tmine\t_\t_",
        "2\tㄴ\tㄴ\t_\tjxt\t_\t1\tcase\t_\t_",
        "3\t간다\t가+ㄴ다\t_\tpvg+ef\t_\t0\troot\t_\t_",
    ]
    (file := tmp_path / "a.conllu").write_text("\n".join(rows), "utf-8")
    code = """
        import json, sys, hsk_hf.cli
        query = '[word="난" & relation="mine" & head_lemma="가다"]'
        hsk_hf.cli.main(["search", query, "--input", sys.argv[1], "--output", sys.argv[2]])
        print(json.dumps("torch" in sys.modules))
    """
    assert python(code, file, found := tmp_path / "found.txt") is False
    assert found.read_text("utf-8").split() == ["1", "[난]", "간다"]


def test_the_querys_relations_choose_the_scheme(hsk, texts):
    assert len(hsk("search", '[relation="NP_OBJ"]', "--input", texts).out.splitlines()) == 3
    command = "search", '[relation!="NP_OBJ"]', "--input", texts, "--scheme", "ud"
    assert "the trees have ud relations" in hsk(*command, status=2).err


def test_the_parses_that_format_3_saved_give_their_saved_answers(hsk, monkeypatch):
    monkeypatch.chdir(SAVED)
    for case in json.loads((SAVED / "expected.json").read_text("utf-8")):
        printed = hsk(*case["arguments"])
        answer = lines(printed) if case["arguments"][0] == "search" else json.loads(printed.out)
        assert answer == case["output"], case["arguments"]


@pytest.mark.parametrize(
    ("query", "file", "reason"),
    [
        ('[relation!="NP_OBJ"]', "parses.conllu", "--scheme sejong"),
        ('[!(head_relation=".*_OBJ")]', "parses.jsonl", "--scheme sejong"),
        ('[relation="obj"]', "sejong.jsonl", "--scheme ud"),
        ('[relation!="nsubj|ojb"]', "parses.jsonl", 'relation="ojb"'),
        ('[upos!="noun"]', "parses.conllu", 'upos="noun"'),
        ('[tag!="jco"]', "parses.conllu", "tags look like"),
        ('[tag="Q.*"]', "parses.conllu", "tags look like"),
        ('[tag="NNG+JKO"]', "parses.conllu", "\\+"),
        ('[lemma!="골+을"]', "parses.conllu", "\\+"),
        ('[morpheme="을/OBJ"]', "parses.conllu", "JKO"),
        ('"골을 넣었다"', "parses.conllu", "own bracket"),
    ],
)
def test_a_value_that_no_word_can_have_is_refused(hsk, query, file, reason):
    printed = hsk("search", query, "--input", SAVED / file, status=2)
    assert (printed.out, reason in printed.err) == ("", True)


@pytest.mark.parametrize(
    "query", ['[relation="vocative"]', '[upos="INTJ"]', '[tag="JKV"]', r'[tag="IC\+.*"]', '"해마"']
)
def test_a_value_that_the_corpus_merely_lacks_matches_nothing(hsk, query):
    assert hsk("search", query, "--input", SAVED / "parses.conllu").out == ""


def test_a_long_corpus_may_have_a_relation_of_its_own_at_its_end(hsk, tmp_path, monkeypatch):
    monkeypatch.setattr("hsk_hf.apps.corpus.search.HELD_ROWS", 2)
    rows = [f"1\t비\t_\t_\t_\t_\t0\t{name}\t_\t_\n\n" for name in ["root"] * 4 + ["mine", "root"]]
    (file := tmp_path / "a.conllu").write_text("".join(rows), "utf-8")
    printed = hsk("search", '[relation!="mine"]', "--input", file, "--format", "jsonl")
    assert [match["row"] for match in lines(printed)] == [1, 2, 3, 4, 6]
    assert hsk("search", '[relation!="NP"]', "--input", file, status=2).out == ""
    assert "yours" in hsk("search", '[relation!="yours"]', "--input", file, status=2).err
    assert "has no lemmas" in hsk("search", '[lemma!="비"]', "--input", file, status=2).err


@pytest.mark.parametrize(
    "option",
    [
        *("--scheme ud", "--parser parser", "--analyzer kiwi", "--dictionary terms.txt"),
        *("--presegmented", "--text-column genre"),
    ],
)
def test_options_for_texts_are_refused_with_a_saved_parse(hsk, option):
    for command, file in (("search []", "parses.conllu"), ("structures", "sejong.jsonl")):
        printed = hsk(*command.split(), "--input", SAVED / file, *option.split(), status=2)
        assert f"{option.split()[0]} would have no effect" in printed.err


@pytest.mark.parametrize("saved", ["parses.conllu", "parses.jsonl"])
def test_a_query_in_nfd_matches(hsk, saved):
    composed, decomposed = (
        hsk("search", unicodedata.normalize(form, '[lemma="을"]'), "--input", SAVED / saved).out
        for form in ("NFC", "NFD")
    )
    assert decomposed == composed != ""


@pytest.mark.parametrize("saved", [None, "a.conllu", "a.jsonl"])
def test_markup_is_matched_counted_and_shown_as_plain_text(hsk, tmp_path, saved):
    text = '&quot;형&quot;의 <b>우산</b>을 샀다<br>새 <a href="x">우산을</a> R&amp;D에 썼다'
    (source := tmp_path / "a.json").write_text(json.dumps([{"text": text}]))
    if saved:
        hsk("parse", "--input", source, "--output", source := tmp_path / saved)
    command = "search", '"우산을"', "--input", source, "--format", "jsonl"
    first, second = lines(hsk(*command))
    assert (first["match"], first["left"], second["right"]) == ("우산을", '"형"의', "R&D에 썼다")
    if saved != "a.conllu":
        assert text[first["start"] : first["end"]] == "우산</b>을"
    (counted,) = lines(hsk(*command, "--by", "match", "--counts"))
    assert (counted["group"], counted["matches"], counted["words"]) == ("우산을", 2, 7)


def test_markup_that_a_parser_took_for_morphemes_is_dropped(hsk, tmp_path):
    row = "1\t<b>우산</b>을\t<+b+>+우산+<+/+b+>+을\t_\tSS+SL+SS+NNG+SS+SP+SL+SS+JKO\t_\t0\tNP\t_\t_"
    (file := tmp_path / "a.conllu").write_text(row, "utf-8")
    (match,) = lines(hsk("search", '[lemma="우산"]', "--input", file, "--format", "jsonl"))
    assert (match["match"], match["lemma"], match["tag"]) == ("우산을", "우산+을", "NNG+JKO")


def test_counts_by_a_column_and_by_a_field(hsk, texts, tmp_path):
    command = "search", '[relation="obj"]', "--input", texts, "--by", "genre", "--by", "head_lemma"
    counts = list(csv.reader(io.StringIO(hsk(*command, "--counts", "--format", "csv").out)))[1:]
    assert counts == [
        ["genre", "기사", "2", "9", "222222.2"],
        ["genre", "소설", "1", "7", "142857.1"],
        ["head_lemma", "받다", "2", "16", "125000.0"],
        ["head_lemma", "쓰다", "1", "16", "62500.0"],
    ]
    hsk(*command, "--output", tmp_path / "a.xlsx")
    assert [sheet.max_row for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx")] == [4, 5]
    assert re.search(r"받다 +2 +16", hsk(*command).out)


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ('[word="가"] [wrod="나"]', 'character 13: [word="가"] [▶wrod'),
        ('[word="가"', 'character 10: [word="가"▶'),
        ('[word="가]', '[word=▶"가]'),
        ('[word="(가"]', "regular expression"),
        ("[]{3,2}", "[]▶{3,2}"),
        ('[word="(a{999}){999}"]', "repeats too often"),
        ("[" + "(" * 99, "levels"),
        ("[]?", "optional"),
        ("", "character 1"),
    ],
)
def test_a_faulty_query_is_pointed_at(query, place):
    with pytest.raises(InputError, match=re.escape(place)):
        Query(query)


def sentence(words):
    return [CorpusWord(word, 0, 0, 0, "root", word, "NNG", "X") for word in words]


PIECES = [
    *'[]()&|!=?*+"\\{} ',
    "word",
    "head_tag",
    '"가"',
    '"(?"',
    "{1,2}",
    "{²}",
    "!=",
    "\ud800",
    '"\\p{x}"',
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from([*PIECES, "[word=", '[tag="NNG"]']), max_size=12))
def test_any_query_runs_or_is_refused(pieces):
    try:
        query = Query("".join(pieces))
    except InputError as error:
        assert "query" in str(error)
    else:
        assert all(0 <= a < b <= 3 for a, b in query.matches(sentence("가나가")))


@given(
    st.lists(
        st.tuples(st.sampled_from("ab."), st.sampled_from(["", "?", "*", "+", "{1,2}"])), max_size=3
    ),
    st.text("ab", max_size=7),
)
def test_matches_are_those_of_a_regular_expression_over_the_words(steps, text):
    steps, expected = [*steps, ("a", "")], []
    pattern = re.compile("".join(itertools.chain(*steps)))
    for start in range(len(text)):
        stop = max(
            (end for end in range(start + 1, len(text) + 1) if pattern.fullmatch(text[start:end])),
            default=0,
        )
        if stop > max((end for _, end in expected), default=0):
            expected.append((start, stop))
    query = Query(" ".join(f'"{letter}"{count}' for letter, count in steps))
    assert list(query.matches(sentence(text))) == expected


def test_a_faulty_parse_is_named_by_its_line(hsk, tmp_path):
    (file := tmp_path / "a.conllu").write_text(
        "# text = 가\n1\t가\t가\t_\tNNG\t_\t7\troot\t_\t_\n", "utf-8"
    )
    assert "line 2" in hsk("search", "[]", "--input", file, status=2).err
    (file := tmp_path / "a.jsonl").write_text('{"text": "a", "sentences": [{"words": [1]}]}')
    assert "row 1" in hsk("search", "[]", "--input", file, status=2).err
