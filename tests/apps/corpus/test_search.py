import csv
import io
import itertools
import json
import math
import re
import unicodedata

import openpyxl
import pytest

from hsk_hf.io.writers.conllu import write_conllu
from hsk_hf.io.writers.tables import write_jsonl
from hsk_hf.text.document import Document, ParsedSentence, Word
from tests.apps.corpus.trees import block, lines, saved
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


@pytest.mark.parametrize("name", [None, "a.conllu", "a.jsonl", "conllu.txt"])
def test_texts_and_their_saved_parses_give_the_same_matches(hsk, texts, tmp_path, name):
    source = tmp_path / name if name else texts
    if name:
        kind = "conllu" if "conllu" in name else "jsonl"
        hsk("parse", "--input", texts, "--format", kind, "--output", source)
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
        for structure in answer["structures"] if case["arguments"][0] == "structures" else ():
            del structure["query"]
        assert answer == case["output"], case["arguments"]


@pytest.mark.parametrize(
    ("query", "file", "reason"),
    [
        ('[relation!="NP_OBJ"]', "parses.conllu", "--scheme sejong"),
        ('[!(head_relation=".*_OBJ")]', "parses.jsonl", "--scheme sejong"),
        ('[relation="obj"]', "sejong.jsonl", "--scheme ud"),
        ('[relation!="nsubj|ojb"]', "parses.jsonl", 'relation="ojb"'),
        ('[upos!="noun"]', "parses.conllu", 'upos="noun"'),
        ('[tag!="jco"]', "parses.conllu", "its tags are"),
        ('[tag="Q.*"]', "parses.conllu", "its tags are"),
        ('[tag="NNG+JKO"]', "parses.conllu", "\\+"),
        ('[lemma!="골+을"]', "parses.conllu", "\\+"),
        ('[morpheme="을/OBJ"]', "parses.conllu", "JKO"),
        ('[lemma="넣다/VV"]', "parses.conllu", 'morpheme="넣다/VV"'),
        ('[lemma="-고"]', "parses.conllu", 'lemma="고"'),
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
    printed = hsk("search", query, "--input", SAVED / "parses.conllu")
    assert (printed.out, "no word in its place has" in printed.err) == ("", True)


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


@pytest.mark.parametrize("name", ["parses.conllu", "parses.jsonl"])
def test_a_query_in_nfd_matches(hsk, name):
    composed, decomposed = (
        hsk("search", unicodedata.normalize(form, '[lemma="을"]'), "--input", SAVED / name).out
        for form in ("NFC", "NFD")
    )
    assert decomposed == composed != ""


@pytest.mark.parametrize("name", [None, "a.conllu", "a.jsonl"])
def test_markup_is_matched_counted_and_shown_as_plain_text(hsk, tmp_path, name):
    text = '&quot;형&quot;의 <b>우산</b>을 샀다<br>새 <a href="x">우산을</a> R&amp;D에 썼다'
    (source := tmp_path / "a.json").write_text(json.dumps([{"text": text}]))
    if name:
        hsk("parse", "--input", source, "--output", source := tmp_path / name)
    command = "search", '"우산을"', "--input", source, "--format", "jsonl"
    first, second = lines(hsk(*command))
    assert (first["match"], first["left"], second["right"]) == ("우산을", '"형"의', "R&D에 썼다")
    if name != "a.conllu":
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


KAIST = block(
    "학생에게는 학생+에게+는 ncn+jca+jxt 3 obl",
    "3권을 3+권+을 nnc+nbu+jco 3 obj",
    "주지 주+지 pvg+ecx 0 root",
    "않았다 않 px+ep+ef 3 aux OrigLemma=않+았+다",
)


def counted(hsk, query, file, by):
    printed = hsk("search", query, "--input", file, "--by", by, "--counts", "--format", "jsonl")
    return {group["group"]: group["matches"] for group in lines(printed)}


def test_sejongs_tags_find_a_treebanks_own_and_so_do_its_own(hsk, tmp_path):
    file = saved(tmp_path, KAIST)
    for query in ('[tag="JKO"]', '[tag="SN"]', '[tag="jco"]', '[xpos="nb."]'):
        assert counted(hsk, query, file, "tag") == {"SN+NNB+JKO": 1}
    assert counted(hsk, '[tag="[^NSJ].*"]', file, "lemma") == {"주다": 1, "않다": 1}


@pytest.mark.parametrize(
    ("query", "by", "expected"),
    [
        ('[tag="JK.*"]', "morpheme", {"에게/JKB": 1, "을/JKO": 1}),
        ('[tag="J.*" & lemma="는"]', "morpheme", {"는/JX": 1}),
        ('[tag="jxt"] [morpheme="권"]', "morpheme", {"는/JX 권/NNB": 1}),
        ('[lemma="않다"]', "morpheme", {"않/VX": 1}),
        ('[relation="root"]', "morpheme", {"주/VV+지/EC": 1}),
        ('a:[tag="JKB"] []* b:[tag="VV"]', "b.lemma", {"주다": 1}),
        ('1:([tag="JKB"] []) []', "1", {"학생에게는 3권을": 1}),
        ('a:"없는"? "주지"', "a.tag", {"-": 1}),
        ('[phrase="N을 V.*"]', "phrase", {"N을 V": 1, "N을 V-지 않": 1}),
        ('[frame=".*"]', "match", {"학생에게는 3권을 주지": 1}),
    ],
)
def test_counts_are_by_what_matched(hsk, tmp_path, query, by, expected):
    assert counted(hsk, query, saved(tmp_path, KAIST), by) == expected


def clause(noun, verb, *comments, confidence=0.9):
    words = (
        f"{noun}을 {noun}+을 NNG+JKO 2 obj HeadConfidence={confidence}",
        f"{verb}는다 {verb}+는다 VV+EF 0 root",
    )
    return block(*words, comments=comments)


def test_within_keeps_to_the_documents_that_it_names(hsk, tmp_path):
    first = clause("책", "읽", "newdoc id = a", "갈래 = 소설", "sent_id = 1"), clause("밥", "먹")
    file = saved(tmp_path, *first, clause("땅", "밟", "newdoc id = b", "갈래 = 시"))
    for restriction, nouns in {
        '갈래="소.*"': "책밥",
        'id="b"': "땅",
        'id!="b" 갈래="소설"': "책밥",
    }.items():
        assert {*counted(hsk, f"<s> [] within <doc {restriction}/>", file, "lemma")} == {*nouns}
    for restriction, reason in {
        '갈래="수필"': "no row has the 갈래",
        '장르="시"': "no column",
    }.items():
        assert (
            reason
            in hsk("search", f"[] within <doc {restriction}/>", "--input", file, status=2).err
        )


def test_the_sketch_ranks_each_relations_collocates_by_log_dice(hsk, tmp_path):
    pairs = [("밥", "먹")] * 2 + [("것", "먹")] * 3 + [("것", "읽")] * 12
    file = saved(tmp_path, *itertools.starmap(clause, pairs))
    command = "--input", file, "--sketch", "--format", "jsonl"
    assert [[*row.values()] for row in lines(hsk("search", '[lemma="먹다"]', *command))] == [
        ["obj", "밥", 2, round(14 + math.log2(2 * 2 / (5 + 2)), 2)],
        ["obj", "것", 3, round(14 + math.log2(2 * 3 / (5 + 15)), 2)],
    ]
    (row,) = lines(hsk("search", '"밥을"', *command))
    assert (row["relation"], row["collocate"]) == ("obj_of", "먹다")
    assert re.search(r"밥 +2 +13.19", hsk("search", '[lemma="먹다"]', *command[:3]).out)


def test_matches_sort_outwards_from_the_match_and_by_confidence(hsk, tmp_path):
    def rows(query, order, *blocks):
        command = "--input", saved(tmp_path, *blocks), "--sort", order, "--format", "jsonl"
        return [match["row"] for match in lines(hsk("search", query, *command))]

    texts = ["가 다 와 나 가", "다 가 와 다 가", "나 가 와 나 다"]
    blocks = [block(*(f"{word} _ _ 0 root" for word in text.split())) for text in texts]
    assert (rows('"와"', "left", *blocks), rows('"와"', "right", *blocks)) == ([3, 2, 1], [1, 3, 2])
    assert rows("<s> []", "match", *blocks) == [1, 3, 2]
    assert rows(
        "<s/>", "confidence", *(clause("책", "읽", confidence=x) for x in (0.8, 1, 0.25))
    ) == [3, 1, 2]
    command = "search", "[]", "--input", saved(tmp_path, *blocks), "--sort", "confidence"
    assert "no confidences" in hsk(*command, status=2).err


@pytest.mark.parametrize("write", [write_conllu, write_jsonl])
def test_a_heads_confidence_is_saved_and_read_back(hsk, tmp_path, write):
    words = [
        Word("비가", 0, 2, 2, "nsubj", (("비", "NNG"), ("가", "JKS")), "NOUN", confidence=0.625),
        Word(
            "와.",
            3,
            5,
            0,
            "root",
            (("오", "VV"), ("아", "EFN"), (".", "SF")),
            "VERB",
            confidence=1.0,
        ),
    ]
    with (file := tmp_path / "a.txt").open("w", encoding="utf-8") as stream:
        write([Document("비가 와.", sentences=[ParsedSentence(0, 5, words)])], stream)
    matches = lines(hsk("search", "[]", "--input", file, "--format", "jsonl"))
    assert [match["confidence"] for match in matches] == [0.625, 1.0]


def test_a_faulty_parse_is_named_by_its_line(hsk, tmp_path):
    (file := tmp_path / "a.conllu").write_text(
        "# text = 가\n1\t가\t가\t_\tNNG\t_\t7\troot\t_\t_\n", "utf-8"
    )
    assert "line 2" in hsk("search", "[]", "--input", file, status=2).err
    (file := tmp_path / "a.jsonl").write_text('{"text": "a", "sentences": [{"words": [1]}]}')
    assert "row 1" in hsk("search", "[]", "--input", file, status=2).err
