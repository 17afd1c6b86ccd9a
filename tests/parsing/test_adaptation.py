import json

import numpy as np
import pytest
import torch

from hsk_hf import train
from hsk_hf.inference import classify, parse
from hsk_hf.parsing.structure import head_line
from hsk_hf.parsing.training import UNKNOWN, adapt, head_final, parser_examples
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.saving.loading import PARSER, load
from tests.helpers import NEW_TEXTS, SAMPLE, TEXTS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_adaptation")]


def test_barred_text_reaches_the_parser_and_then_a_classifier(hsk, tmp_path):
    """The shipped parser joins an object to its verb. This user never does."""
    file = tmp_path / "mine.txt"
    file.write_text(
        "".join(" | ".join(text.split()) + "\n" for text in TEXTS[:40]), encoding="utf-8"
    )
    report = json.loads(
        hsk("train-phrases", file, "--out", folder := tmp_path / "parser", "--json").out
    )
    assert report["before"]["span_f1"] < 0.5 < 0.9 < report["after"]["span_f1"]
    assert hsk("parse", NEW_TEXTS[0], "--model", folder).out.strip() == " | ".join(
        NEW_TEXTS[0].split()
    )
    assert "--overwrite" in hsk("train-phrases", file, "--out", folder, status=2).err
    train(SAMPLE, tmp_path / "model", prior=folder, base="none", max_steps=4)
    (found,) = classify(*load(tmp_path / "model"), NEW_TEXTS[:1])
    assert [phrase.text for phrase in found.phrases] == NEW_TEXTS[0].split()


def test_partial_trees_teach_a_new_relation():
    """Only the last but one word of each sentence is annotated."""

    def annotated(words):
        arcs = (*[None] * (len(words) - 2), (len(words), "last"), None)
        ends = [at != len(words) - 2 for at in range(len(words))]
        return GoldSentence(words, ends, arcs, frozenset(range(len(words) - 2)))

    parser, report = adapt(PARSER.load(), [annotated(text.split()) for text in TEXTS[:40]])
    assert report["before"]["las"] == 0 < 0.8 < report["after"]["las"]
    (sentence,) = next(parse(parser, NEW_TEXTS[:1])).sentences
    assert sentence.words[-2].relation == "last"
    assert head_line(parser, "ud") != head_line(PARSER.load(), "ud")


def test_better_trees_outweigh_a_few_moved_phrases():
    """The parser's own analyses, in which the user has renamed every relation."""
    shipped = PARSER.load()
    renamed = [
        GoldSentence.from_phrases([phrase.text for phrase in sentence.phrases])._replace(
            arcs=tuple((word.head, f"{word.relation}:mine") for word in sentence.words)
        )
        for one in parse(shipped, TEXTS[:20])
        for sentence in one.sentences
    ]
    parser, report = adapt(shipped, renamed)
    assert report["after"]["span_f1"] < report["before"]["span_f1"]
    (sentence,) = next(parse(parser, NEW_TEXTS[:1])).sentences
    assert all(word.relation.endswith(":mine") for word in sentence.words if word.head)


def test_sentences_that_cannot_improve_it_leave_the_weights_alone():
    shipped = PARSER.load()
    own = [
        GoldSentence.from_phrases([p.text for p in one.phrases])
        for one in parse(shipped, TEXTS[:15])
    ]
    parser, report = adapt(shipped, own)
    assert (report["before"]["span_f1"], report["adapted"]) == (1, False)
    torch.testing.assert_close(parser.state_dict(), PARSER.load().state_dict(), rtol=0, atol=0)


def test_undecided_gaps_teach_nothing_and_a_paragraph_is_split():
    words = ["비가", "온다.", "눈이", "많이", "온다."]
    gold = GoldSentence(words, [False, True, False, False, True], undecided=frozenset({2}))
    _, examples = parser_examples([gold], None, PARSER.load())
    assert [one.targets["ends"].tolist() for one in examples] == [
        [0, UNKNOWN],
        [UNKNOWN, 0, UNKNOWN],
    ]


@pytest.mark.parametrize(
    ("ud", "sejong"),
    [([2, 0, 2, 3], [2, 3, 4, 0]), ([4, 1, 1, 0], [2, 3, 4, 0]), ([3, 3, 0], [3, 3, 0])],
)
def test_a_ud_tree_recast_as_head_final(ud, sejong):
    assert head_final(np.array(ud)).tolist() == sejong
