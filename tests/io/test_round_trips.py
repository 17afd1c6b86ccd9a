"""Phrases that we write are read back as they were, and their offsets fit their text."""

import io
import json

import pytest

from hsk_hf.io.writers.conllu import write_conllu
from hsk_hf.io.writers.terminal import write_text
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.text.document import Document, ParsedSentence, Word

TEXTS = [
    "주문한 의자가 왔다. 다리가 조금 흔들린다. 그래도 쓸 만하다.",
    "어제 산\r\n우산은 작고\n\n가벼운 편입니다",
    "\ud83d 😀 바람이\x00세게\u200b 부는\x0c날에\u2028연을 \udc00 날렸다 — 정말 \u200b 높이",
    "이번 글은\n두 쪽입니다.",
    "맛있어요 또 올게요 감사합니다 배송도 빨라요.",
    "네",
]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"text": x}) + "\n" for x in TEXTS))
    return "--input", tmp_path / "in.jsonl"


@pytest.mark.parametrize(
    ("writing", "scoring"),
    [
        *((f"predict --format {form}", "") for form in ("json", "conll", "label-studio")),
        *(
            (f"parse --scheme {scheme} --format {form}", f"--scheme {scheme}")
            for scheme, form in [
                ("ud", "jsonl"),
                ("ud", "conllu"),
                ("sejong", "label-studio"),
                ("sejong", "label-studio --presegmented"),
            ]
        ),
    ],
)
def test_our_own_output_scores_in_full(hsk, source, tmp_path, writing, scoring):
    hsk(*writing.split(), *source, "--output", tmp_path / "out")
    printed = hsk("evaluate-phrases", tmp_path / "out", *scoring.split(), "--json").out
    scores = json.loads(printed)
    assert (scores["span_f1"], scores["las"] if "conllu" in writing else 1) == (1, 1)


def test_conllu_keeps_phrases_that_its_arcs_do_not_give(tmp_path):
    document = Document("가 나 다")
    words = [
        Word(x, 2 * n, 2 * n + 1, (2, 0, 1)[n], "dep", ((x, "NNG"),))
        for n, x in enumerate("가나다")
    ]
    document.sentences = [ParsedSentence(0, 5, words, [document.span(0, 1), document.span(2, 5)])]
    write_conllu([document], stream := io.StringIO())
    (tmp_path / "a.conllu").write_text(stream.getvalue(), encoding="utf-8")
    assert read_phrases(tmp_path / "a.conllu")[0].ends == [True, False, True]


def test_brat_counts_the_characters_of_its_text_file(hsk, source, tmp_path):
    for _ in range(2):  # The second run finds its own text there.
        hsk("parse", *source, "--presegmented", "--output", tmp_path / "a.ann")
    text, quotes = (tmp_path / "a.txt").read_text(encoding="utf-8"), []
    assert len(text) == sum(len(one) + 1 for one in TEXTS)
    for line in (tmp_path / "a.ann").read_text(encoding="utf-8").splitlines():
        if not line.startswith("R"):
            _, place, quoted = line.split("\t")
            parts = (map(int, part.split()) for part in place.partition(" ")[2].split(";"))
            assert " ".join(text[start:end] for start, end in parts) == quoted
            quotes.append(quoted)
    assert {"\ufffd", "😀", "네"} <= set(quotes)


def test_conllu_forms_are_as_long_as_their_ranges(hsk, source):
    rows = [x.split("\t") for x in hsk("parse", *source, "--format", "conllu").out.split("\n")]
    ranges = [(row[1], *row[9].rpartition("=")[2].split(":")) for row in rows if len(row) > 1]
    assert [len(form) for form, *_ in ranges] == [int(b) - int(a) for _, a, b in ranges] != []


def test_a_terminal_shows_phrases_without_their_markup():
    document = Document("새 <b>우산</b>이<br>&quot;튼튼&quot;해요&#27;", "좋음", scores={"좋음": 1})
    document.phrases = [document.span(0, len(document.text), importance=1.0)]
    document.evidence = [document.span(5, 12)]
    write_text([document], stream := io.StringIO())
    shown = '새 우산이 "튼튼"해요'
    assert stream.getvalue().splitlines() == [
        f"좋음 (1.00)  {shown}",
        f"    decided by: {shown} +1.00  ·  evidence: 우산이",
    ]
