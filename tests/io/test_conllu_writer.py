"""CoNLL-U, by Universal Dependencies' own validator and scorer."""

import json
import re
import unicodedata

import conllu
import pytest

from hsk_hf.parsing.treebanks import parse_conllu, read_phrases
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import split_words
from tests.helpers import HSK, ROOT, TEXTS, run

HARD = [
    '그는 "가자, 늦었다"고 말했다.멘델(Mendel)은 3.5%를 사과·배와 바꿨다!!',
    unicodedata.normalize("NFD", "로동자는 （신문을） 읽고, 책을 쓰고, 잠을 잘 수 있다 ♥ ㅋㅋ"),
    "... www.example.kr/a_b 1+1 # _ = | \u200b비\u200b가 😀온다~ '' ?",
    "코끼리가 코가 길다",
    "!!!",
]
MARKUP = {
    "<b>우산</b>을 샀다.<br>&quot;튼튼&quot;하대요&hellip;": '우산을 샀다.\n"튼튼"하대요…',
    '비<a href="/x?a=1&amp;b=2" id="y">가</a>&nbsp;<i>온다</i>!': "비가 온다!",
    "제목에는 &lt;b&gt;를 쓰고 &lt;p&gt; 대신 R&amp;D를 넣는다": None,
}
GOLD = """\
# text = 철수는 영희와 교류하고, 질문했다.
1 철수는 철수+는 PROPN NNP+JX _ 5 nsubj _ _
2 영희와 영희+와 ADV NNP+JKB _ 3 obl _ _
3 교류하고 교류+하+고 VERB NNG+XSV+EC _ 0 root _ SpaceAfter=No
4 , , PUNCT SP _ 5 punct _ _
5 질문했다 질문+하+었+다 VERB NNG+XSV+EP+EF _ 3 conj _ SpaceAfter=No
6 . . PUNCT SF _ 5 punct _ _

"""


def tabbed(text):
    return re.sub(r"(?m)^\d.*", lambda line: line[0].replace(" ", "\t"), text)


def test_udvalidate_finds_no_error_at_level_3(hsk, tmp_path):
    rows = [
        {"text": x, "text_en": "a\nb", "sent_id": 7, "출처 = 곳": [1], "빈": None}
        for x in [*TEXTS[:40], *HARD, *MARKUP]
    ]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    hsk("parse", "--input", file, "--output", saved := tmp_path / "a.conllu")
    run(HSK.with_name("udvalidate"), "--lang", "ko", "--level", 3, saved)
    trees = conllu.parse(saved.read_text("utf-8"))
    assert trees[0].metadata == {
        **{"sent_id": "1-1", "text": TEXTS[0], "text_en": "a b"},
        **{"input_sent_id": "7", "출처 _ 곳": "[1]"},
    }
    forms = [token["form"] for token in trees[41]]
    assert forms == [
        "멘델",
        "(",
        "Mendel",
        ")",
        "은",
        "3.5%를",
        "사과",
        "·",
        "배와",
        "바꿨다",
        "!!",
    ]
    assert (trees[42][0]["lemma"], trees[42][0]["misc"]["Southern"]) == ("로동자+는", "노동자는")
    for tree in trees:
        text = rows[int(tree.metadata["sent_id"].partition("-")[0]) - 1]["text"]
        for token in tree:
            written = text[slice(*map(int, token["misc"]["TokenRange"].split(":")))]
            assert unicodedata.normalize("NFC", plain_text(written)) == token["form"]


def test_markup_changes_nothing_but_the_offsets(hsk):
    def written(texts):
        return re.sub(r"TokenRange=\S+", "", hsk("parse", *texts, "--format", "conllu").out)

    pairs = {text: plain for text, plain in MARKUP.items() if plain}
    assert written(pairs) == written(pairs.values())


@pytest.mark.parametrize("form", ["conllu", "jsonl", "label-studio"])
def test_a_parse_of_markup_is_read_back_with_the_words_of_its_texts(hsk, tmp_path, form):
    hsk("parse", *MARKUP, "--scheme", "ud", "--format", form, "--output", file := tmp_path / "a")
    sentences = read_phrases(file)
    read = [[word.text for word in split_words(sentence.text)] for sentence in sentences]
    assert list(map(len, read)) == [len(sentence.words) for sentence in sentences]
    assert [word for words in read for word in words] == [
        word.text for text in MARKUP for word in split_words(text)
    ]
    options = "--scheme", "ud", "--model", ROOT / "hsk_hf" / "weights" / "parser", "--json"
    assert json.loads(hsk("evaluate-phrases", file, *options).out)["span_f1"] == 1


def test_bars_between_phrases_with_markup(tmp_path):
    (file := tmp_path / "a.txt").write_text('<a href="x">새</a> 우산을<br>샀다 | 어제', "utf-8")
    assert read_phrases(file)[0][:2] == (
        ["새", "우산을", "샀다", "어제"],
        [False, False, True, True],
    )


def test_udeval_gives_full_marks_to_a_comitative_and_its_punctuation(hsk, tmp_path):
    (gold := tmp_path / "gold.conllu").write_text(tabbed(GOLD), "utf-8")
    hsk("parse", "철수는 영희와 교류하고, 질문했다.", "--output", ours := tmp_path / "ours.conllu")
    scores = run(HSK.with_name("udeval"), "-v", gold, ours).stdout
    for name in ("Tokens", "XPOS", "Lemmas", "UAS"):
        assert re.search(rf"(?m)^{name} +\| +100.00 \| +100.00", scores), name


def test_sejong_trees_keep_whole_eojeols(hsk):
    (tree,) = conllu.parse(
        hsk("parse", "비가 온다.", "--scheme", "sejong", "--format", "conllu").out
    )
    assert [(x["form"], x["xpos"]) for x in tree] == [("비가", "NNG+JKS"), ("온다.", "VV+EF+SF")]


def test_kaists_comitative_is_read_as_an_oblique_and_its_coordination_stays():
    (sentence,) = parse_conllu(
        tabbed("""\
1 나는 _ _ npp+jxt _ 3 nsubj _ _
2 옛 _ _ mma _ 3 amod _ _
3 형과 _ _ ncn+jcj _ 0 root _ _
4 누나와 _ _ ncn+jct _ 3 conj _ _
5 만나고 _ _ pvg+ecc _ 3 conj _ _
6 동생과 _ _ ncn+jct _ 3 conj _ _
7 놀았다 _ _ pvg+ef _ 3 conj _ _
""")
    )
    assert sentence.arcs == (
        *((5, "nsubj"), (3, "amod"), (5, "obl"), (3, "conj")),
        *((0, "root"), (7, "obl"), (5, "conj")),
    )


def test_an_opening_quote_hangs_on_the_head_of_what_it_encloses(hsk):
    (tree,) = conllu.parse(hsk("parse", "그는 '작은 기적'을 보았다", "--format", "conllu").out)
    assert (tree[1]["form"], tree[tree[1]["head"] - 1]["form"]) == ("'", "기적")
