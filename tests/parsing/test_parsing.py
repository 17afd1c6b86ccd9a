"""The shipped parser, through its pipeline and its command."""

import itertools
import json

import conllu
import pytest
from hypothesis import example, given, settings
from torch.utils.flop_counter import FlopCounterMode
from transformers import pipeline

from hsk_hf import Document, to_spacy
from hsk_hf.model.quantization import has_8_bit_kernel, set_input_ranges
from hsk_hf.parsing.structure import Calibration, parsed_sentence
from hsk_hf.parsing.trees import Eojeols, Tree, find_trees
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.analysis import analyze, unanalyzed
from tests.helpers import ANY_TEXT, FIXTURES, TEXTS, TINY, is_tree

TEXT = "동생은 친구의 선물을 받았다.  우리는\n책을 읽고 있다."


@pytest.fixture(scope="module")
def parse():
    return pipeline("sentence-structure")


def test_both_schemes_on_a_worked_example(parse):
    def arcs(scheme):
        (sentence,) = parse("동생이 친구의 선물을 받고 있다.", scheme=scheme)["sentences"]
        return [(word["head"], word["relation"].partition(":")[0]) for word in sentence["words"]]

    assert arcs("ud") == [(4, "nsubj"), (3, "nmod"), (4, "obj"), (0, "root"), (4, "aux")]
    assert arcs("sejong") == [(4, "NP_SBJ"), (3, "NP_MOD"), (4, "NP_OBJ"), (5, "VP"), (0, "VP")]


def test_phrases_constituents_and_morphemes(parse):
    first, *others = parse(TEXT)["sentences"]
    assert [TEXT[one["start"] : one["end"]] for one in others] == ["우리는", "책을 읽고 있다."]
    assert [(one["text"], one["type"]) for one in first["phrases"]] == [
        ("동생은", "NP"),
        ("친구의 선물을 받았다.", "VP"),
    ]
    assert all(0.7 < one["confidence"] < 1 for one in first["phrases"])
    nested = [
        (TEXT[one["start"] : one["end"]], one["type"], one["head"]) for one in first["constituents"]
    ]
    assert nested == [("동생은 친구의 선물을 받았다.", "VP", 4), ("친구의 선물을", "NP", 3)]
    assert first["words"][1]["morphemes"] == [
        {"form": "친구", "tag": "NNG", "sejong": "NNG"},
        {"form": "의", "tag": "JKG", "sejong": "JKG"},
    ]
    assert len(parse(TEXT, presegmented=True)["sentences"]) == 1


@pytest.mark.slow
@settings(max_examples=60)
@given(ANY_TEXT)
@example(" ".join(TEXTS[:30]).replace(".", ","))
@example("가" * 250)
@example(").[출처 필요]")
def test_any_text_gets_valid_trees_and_a_spacy_doc(parse, text):
    for scheme in ("ud", "sejong"):
        found = parse(text, scheme=scheme, presegmented=scheme == "ud")
        for sentence in found["sentences"]:
            assert is_tree([word["head"] for word in sentence["words"]], scheme == "sejong")
            assert all(
                text[x["start"] : x["end"]] == x["text"]
                for x in sentence["words"] + sentence["phrases"]
            )
            for outer, later in itertools.combinations(sentence["constituents"], 2):
                assert later["end"] <= outer["end"] or later["start"] >= outer["end"]
    if text.encode(errors="replace").decode() == text:  # spaCy cannot hold half a character.
        assert to_spacy(found).text == text


@pytest.mark.parametrize("scheme", ["ud", "sejong"])
@pytest.mark.parametrize("model", [None, str(TINY["prior"])])
def test_no_mark_is_a_head_or_a_root(model, scheme):
    texts = ['" 비가 온다 . "', "사과 , 배 , 감 !", "ㅋㅋ 좋다 ♥ ♥", "( 서울 ) - 대전 …", "? 왜"]
    for found in pipeline("sentence-structure", model)(texts, scheme=scheme, presegmented=True):
        words = found["sentences"][0]["words"]
        marks = [at for at, word in enumerate(words, 1) if not "가" <= word["text"][0] <= "힣"]
        heads = [word["head"] for word in words]
        assert is_tree(heads, False)
        assert not {*heads, heads.index(0) + 1} & set(marks)


def test_a_sentence_of_thousands_of_words_costs_linearly(parse):
    costs = []
    for copies in (200, 2000):
        with FlopCounterMode(display=False) as counter:
            (sentence,) = parse("작은 새 " * copies, presegmented=True)["sentences"]
        costs.append(counter.get_total_flops())
    assert [word["head"] for word in sentence["words"]].count(0) == 1
    assert costs[1] < 11 * costs[0]


def test_a_constituent_ends_where_a_crossing_arc_leaves_a_gap():
    (analysis,) = analyze([text := "가 나 다 라 마"])
    tree = Tree([4, 5, 4, 5, 0], ["dep"] * 5, ["X"] * 5, [True] * 5, [1.0] * 5, (), [1.0] * 5)
    found = parsed_sentence(
        Document(text), analysis, tree, Calibration((1, 0), (1, 0))
    ).constituents
    assert [(text[one.start : one.end], one.head) for one in found] == [(text, 5), ("다 라", 4)]


def test_spacy_reads_the_tree(parse):
    doc = to_spacy(parse(TEXT))
    assert [one.text.strip() for one in doc.sents] == [
        "동생은 친구의 선물을 받았다.",
        "우리는",
        "책을 읽고 있다.",
    ]
    assert (doc[2].dep_, doc[2].head.text, doc[2].left_edge.text) == ("obj", "받았다.", "친구의")
    assert (doc.spans["phrases"][0].text, doc.spans["phrases"][0].label_) == ("동생은", "NP")


@pytest.mark.parametrize("command", ["parse", "predict"])
def test_conllu_is_read_by_the_library_and_by_us(hsk, parse, tmp_path, command):
    hsk(command, TEXT, "# 하나 _ 둘", "--output", file := tmp_path / "a.conllu")
    trees = conllu.parse(file.read_text(encoding="utf-8"))
    assert [tree.to_tree().token["form"] for tree in trees][:3] == ["받았다", "우리는", "읽고"]
    assert 0 < float(trees[0][2]["misc"].pop("HeadConfidence")) <= 1
    assert (trees[0][2]["upos"], trees[0][2]["misc"]) == (
        "NOUN",
        {"Phrase": "I-VP", "TokenRange": "8:11"},
    )
    scores = json.loads(hsk("evaluate-phrases", file, "--json").out)
    assert (scores["uas"], scores["las"], scores["span_f1"]) == (1, 1, 1)


@pytest.mark.parametrize("scheme", ["ud", "sejong"])
def test_a_schemes_phrases_follow_its_arcs(hsk, tmp_path, scheme):
    hsk("parse", TEXT, "--scheme", scheme, "--output", file := tmp_path / "a.conllu")
    assert "PhraseEnd" not in file.read_text(encoding="utf-8")
    scores = json.loads(hsk("evaluate-phrases", file, "--scheme", scheme, "--json").out)
    assert (scores["uas"], scores["las"], scores["span_f1"]) == (1, 1, 1)


def test_brat_offsets_point_into_its_text_file_which_replaces_no_other(hsk, tmp_path):
    hsk("parse", TEXT, "비가 온다", "--presegmented", "--output", tmp_path / "a.ann")
    text = (tmp_path / "a.txt").read_text(encoding="utf-8")
    lines = [
        line.split("\t") for line in (tmp_path / "a.ann").read_text(encoding="utf-8").splitlines()
    ]
    for _, place, quoted in (line for line in lines if line[0].startswith("T")):
        parts = (map(int, part.split()) for part in place.partition(" ")[2].split(";"))
        assert " ".join(text[start:end] for start, end in parts) == quoted
    assert sum(line[0].startswith("R") for line in lines) == len(text.split()) - 2
    declared = (configuration := tmp_path / "annotation.conf").read_text().split()
    assert {line[1].split()[0] for line in lines} <= set(declared)
    configuration.write_text("mine")
    assert "stays as it is" in hsk("parse", "눈", "--output", tmp_path / "b.ann").err
    assert configuration.read_text() == "mine"
    assert "holds others" in hsk("parse", "눈", "--output", tmp_path / "a.ann", status=2).err


def test_the_least_confident_sentences_come_first_with_typed_regions(hsk):
    printed = hsk("parse", " ".join(TEXTS[:9]), "--least-confident", "--format", "jsonl").out
    found = [json.loads(line) for line in printed.splitlines()]
    phrases = [one["sentences"][0]["phrases"] for one in found]
    lowest = [min(word["confidence"] for word in x["sentences"][0]["words"]) for x in found]
    assert (len(lowest), lowest) == (9, sorted(lowest))
    assert found[0]["text"][: phrases[0][0]["end"]] == phrases[0][0]["text"]
    (task,) = json.loads(hsk("parse", TEXT, "--format", "label-studio").out)
    assert [one["value"]["labels"] for one in task["predictions"][0]["result"]][:2] == [
        ["NP"],
        ["VP"],
    ]


def test_predict_and_parse_give_nearly_the_same_phrases_and_types(parse):
    """The classifier has layers of its own, so close calls may differ."""
    texts = [*TEXTS, TEXT, "정부, 내년 예산안 열린 국회서 통과…야당 반발"]
    labelled = [row["phrases"] for row in pipeline("phrase-structure")(texts)]
    parsed = [[x for part in row["sentences"] for x in part["phrases"]] for row in parse(texts)]
    ours, theirs = (
        {(row, x["text"], x["type"]) for row, phrases in enumerate(side) for x in phrases}
        for side in (labelled, parsed)
    )
    assert len(ours & theirs) > 0.95 * len(theirs)


def test_with_a_scheme_the_phrases_follow_its_tree(parse):
    for sentence in (x for one in parse(TEXTS, scheme="ud") for x in one["sentences"]):
        words, ends = sentence["words"], {phrase["end"] for phrase in sentence["phrases"]}
        for number, (word, after) in enumerate(itertools.pairwise(words), start=1):
            is_linked = word["head"] == number + 1 or after["head"] == number
            assert is_linked == (word["end"] not in ends)


@pytest.mark.parametrize("model", [None, str(FIXTURES / "format-2-parser")])
def test_morphemes_keep_the_writers_spelling(model):
    (sentence,) = pipeline("sentence-structure", model)("“로동자는 리사이틀 래일")["sentences"]
    forms = [[one["form"] for one in word["morphemes"]] for word in sentence["words"]]
    assert (forms[0], "".join(forms[1]), forms[2]) == (["“", "로동자", "는"], "리사이틀", ["래일"])


@pytest.mark.parametrize("note", ["[출처 필요]", "[2][더 나은 출처 필요]", "[모호한 표현][3]"])
def test_a_note_ends_its_sentence_and_leaves_its_tree_alone(parse, note):
    noted, after = parse(f"그 까닭은 알려지지 않았다.{note} 다리는 이듬해에 무너졌다.")["sentences"]
    (plain,) = parse("그 까닭은 알려지지 않았다.")["sentences"]
    arcs, expected = ([(x["head"], x["relation"]) for x in y["words"]] for y in (noted, plain))
    assert (arcs[:4], set(arcs[4:])) == (expected, {(3, "parataxis")})
    assert after["words"][0]["text"] == "다리는"


def test_a_unit_that_stands_apart_heads_its_number(parse):
    _, number, unit, _ = parse("물가가 3 % 올랐다")["sentences"][0]["words"]
    assert (number["head"], number["relation"]) == (3, "nummod")
    assert (unit["head"], unit["upos"]) == (4, "SYM")


def test_an_ambiguous_head_has_less_confidence(parse):
    plain, ambiguous = (
        [word["confidence"] for word in parse(text)["sentences"][0]["words"]]
        for text in ("동생이 밥을 먹었다.", "어제 작은 친구의 동생이 산 책을 다시 읽고 잤다.")
    )
    assert 0 < min(ambiguous) < 0.8 < 0.9 < min(plain) <= 1


@pytest.mark.skipif(not has_8_bit_kernel(), reason="needs an x86 processor")
def test_8_bits_keep_the_trees_whatever_the_batch():
    parser, sentences = PARSER.load(), [Eojeols.of(unanalyzed(text)) for text in TEXTS[:40]]
    quick, (alone,) = find_trees(parser, sentences, None), find_trees(parser, sentences[:1], None)
    assert alone.chances == pytest.approx(quick[0].chances, abs=1e-3)
    set_input_ranges(parser, None)
    exact = find_trees(parser, sentences, None)
    assert quick != exact
    assert sum(x.heads != y.heads for x, y in zip(quick, exact, strict=True)) <= 1
