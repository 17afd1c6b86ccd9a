"""The morphemes of a parse, a user's dictionary, and corrected sentences."""

import json

import pytest
from spacy.matcher import DependencyMatcher, Matcher
from transformers import pipeline

from hsk_hf import InputError, to_spacy
from hsk_hf.inference import parse
from hsk_hf.io.dictionary import read_dictionary
from hsk_hf.parsing.trees import lift_from_function_words, part_of_speech
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.analysis import analyze
from hsk_hf.text.analyzers import KiwiAnalyzer, Term
from tests.helpers import TEXTS, TINY


def morphemes(hsk, text, *options):
    (sentence,) = json.loads(hsk("parse", text, "--format", "jsonl", *options).out)["sentences"]
    return [[tuple(one.values()) for one in word["morphemes"]] for word in sentence["words"]]


def test_kiwi_finds_them_and_both_sets_of_tags_are_given(hsk):
    assert morphemes(hsk, "로씨야에 간")[0] == [("로씨야", "NNP", "NNP"), ("에", "JKM", "JKB")]
    assert morphemes(hsk, "먹었다", "--analyzer", "kkma")[0][-1] == ("다", "EFN", "EF")
    assert morphemes(hsk, "로씨야에 간", "--analyzer", "kkma")[0][0][0] != "로씨야"


def test_a_dictionary_teaches_terms_to_that_run_alone(hsk, tmp_path):
    (file := tmp_path / "terms.txt").write_text("# 제품\n물먹는하마\r\n로동예비군\tNNG\n", "cp949")
    text = "물먹는하마를 로동예비군이 샀다"
    taught = morphemes(hsk, text, "--dictionary", file)
    assert [word[0][:2] for word in taught[:2]] == [("물먹는하마", "NNP"), ("로동예비군", "NNG")]
    assert morphemes(hsk, text)[0] != taught[0]
    options = "--dictionary", file, "--analyzer", "kkma", "--format", "jsonl"
    assert "only Kiwi" in hsk("parse", text, *options, status=2).err


@pytest.mark.parametrize(
    ("line", "term"),
    [
        ("삼성 SDS", ("삼성 SDS", "NNP", 5)),
        ("메타버스,NNG,", ("메타버스", "NNG", 5)),
        ("메타버스 NNG -1.5", ("메타버스", "NNG", -1.5)),
        ("갓생,명사", ("갓생", "NNG", 5)),
        ("갓생，고유 명사，3", ("갓생", "NNP", 3)),
        ("아이 패드,nng", ("아이 패드", "NNG", 5)),
        ("킹받다;형용사", ("킹받", "VA", 5)),
        ("갓생/NNG", ("갓생", "NNG", 5)),
        ("갓생 명사", ("갓생", "NNG", 5)),
        ('"안녕, 바다",NNG', ("안녕, 바다", "NNG", 5)),
        ("단어,품사\n갓생,,2", ("갓생", "NNP", 2)),
        ("1,000원숍", ("1,000원숍", "NNP", 5)),
        ("과학 수사", ("과학 수사", "NNP", 5)),
        ("떡상하다\tvv\t# 은어", ("떡상하", "VV", 5)),
    ],
)
def test_a_dictionary_as_people_save_it(tmp_path, line, term):
    (file := tmp_path / "a.csv").write_text(f"\ufeff{line}\n", "utf-8")
    assert read_dictionary(file) == (term,)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("말\t이름", "the tag"),
        ("말,JKS", "the tag"),
        ("갓생, 킹받다", "the tag"),
        ("말,0,0,0,NNP,*,T", "it has 7 columns"),
        ("말\tNNG\tnan", "the score"),
        ("\tNNG", "a term comes first"),
        ("말\tNNG\t1\t2", "it has 4 columns"),
    ],
)
def test_a_faulty_dictionary_is_named_by_its_line(tmp_path, line, named):
    (file := tmp_path / "a.txt").write_text(f"첫째\n\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=f"line 3: {named}"):
        read_dictionary(file)


def test_function_words_are_leaves_and_parts_of_speech_agree_with_relations():
    found = lift_from_function_words([3, 0, 2, 3], ["nsubj", "root", "aux", "fixed"])
    assert found == ([2, 0, 2, 3], ["nsubj", "root", "aux", "fixed"])
    assert part_of_speech("VERB", "aux", ("VV",)) == "AUX"
    assert part_of_speech("NOUN", "nsubj", ("NNP", "JKS")) == "PROPN"


def test_spacys_matchers_work():
    doc = to_spacy(pipeline("sentence-structure")("동생이 3 개의 선물을 받았다."))
    words, arcs = Matcher(doc.vocab), DependencyMatcher(doc.vocab)
    words.add("count", [[{"LIKE_NUM": True}, {"POS": "NOUN", "LOWER": "개의"}]])
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"POS": "VERB"}}
    arcs.add(
        "object",
        [
            [
                verb,
                {
                    "LEFT_ID": "verb",
                    "REL_OP": ">",
                    "RIGHT_ID": "object",
                    "RIGHT_ATTRS": {"DEP": "obj"},
                },
            ]
        ],
    )
    assert (doc.lang_, words(doc)[0][1:], arcs(doc)[0][1]) == ("ko", (1, 3), [4, 3])


def test_corrected_sentences_come_back_as_corrected_even_if_they_taught_nothing(hsk, tmp_path):
    """The user also splits the text where the splitter does not, and joins where it splits."""
    sentences = [
        ["1 비가 비가 PROPN NNP _ 2 obj _ _", "2 오면 오+면 VERB VV+EC _ 0 root _ _"],
        ["1 가자. _ VERB _ _ 0 root _ _", "2 빨리 _ ADV _ _ 1 mine _ PhraseEnd=Yes"],
    ]
    (file := tmp_path / "a.conllu").write_text(
        "".join("\n".join([*x, "\n"]).replace(" ", "\t") for x in sentences), "utf-8"
    )
    hsk("train-phrases", file, "--out", folder := tmp_path / "parser", "--model", TINY["prior"])
    adapted = pipeline("sentence-structure", str(folder))
    adapted.save_pretrained(copy := tmp_path / "copy")
    printed = hsk("parse", "눈이 온다. 비가 오면 가자. 빨리", "--model", copy, "--format", "jsonl")
    _, first, second = json.loads(printed.out)["sentences"]
    arcs = [(word["head"], word["relation"]) for one in (first, second) for word in one["words"]]
    assert arcs == [(2, "obj"), (0, "root"), (0, "root"), (1, "mine")]
    assert (first["words"][0]["upos"], first["words"][0]["morphemes"][0]["form"]) == (
        "PROPN",
        "비가",
    )
    assert [word["confidence"] for word in first["words"]] == [1, 1]
    assert [one["text"] for one in second["phrases"]] == ["가자. 빨리"]
    assert len(adapted("비가 오면 좋겠다")["sentences"]) == 1

    (file := tmp_path / "b.txt").write_text("가자. | 빨리\n눈이 온다\n", "utf-8")
    hsk("train-phrases", file, "--out", tmp_path / "later", "--model", folder)
    assert (
        hsk("parse", "비가 오면 가자. 빨리", "--model", tmp_path / "later").out
        == "비가 오면\n가자. | 빨리\n"
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("어제 본 영화가 재밋엇다", "어제 본 영화가 재밌었다"),
        ("가격은 괜찬은데 쓰래기가 많았다", "가격은 괜찮은데 쓰레기가 많았다"),
        ("늦게 도착햇지만 감사함니다", "늦게 도착했지만 감사합니다"),
        ("여기서 바다를 볼수 있다", "여기서 바다를 볼 수 있다"),
        ("동생은 숙제를 하고있다", "동생은 숙제를 하고 있다"),
    ],
)
def test_typos_and_missing_spaces_leave_the_morphemes_as_meant(typed, meant):
    parses = [document.sentences[0].words for document in parse(PARSER.load(), [typed, meant])]
    ours, right = ([pair for word in words for pair in word.morphemes] for words in parses)
    assert ours == right
    assert [word.text for word in parses[0]] == typed.split()


def test_kiwis_own_spans_give_the_morphemes_that_aligning_gives(monkeypatch):
    texts = [*TEXTS[:20], "政府가 對한 措置다", "로동자다 😀", "삼성 전자가 올랐다"]
    analyzer = KiwiAnalyzer(True, (Term("삼성 전자"),))

    def pairs():
        analyses = analyze(texts, analyzer)
        return [[part[:2] for part in x.as_written().morphemes] for row in analyses for x in row]

    direct = pairs()
    assert set(analyzer.by_eojeol([texts[0], texts[-1]])) == {texts[0]}
    monkeypatch.setattr(KiwiAnalyzer, "by_eojeol", lambda *_: {})
    assert direct == pairs()
