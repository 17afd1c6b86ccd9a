"""Gold phrases, their scores, and the priors."""

import json

import pytest

from hsk_hf import InputError, PhraseMetric, train
from hsk_hf.parsing.scores import baseline_scores, phrase_scores
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases
from hsk_hf.saving.loading import load
from tests.helpers import NEW_TEXTS, SAMPLE, TEXTS, predict, tiny_model


def conllu(*tokens):
    lines = [
        f"{id}\t{form}\t_\t_\t_\t_\t{head}\t{arc}\t_\t{misc}"
        for id, form, head, arc, misc in tokens
    ]
    return "# text = ...\n" + "\n".join(lines) + "\n\n"


TREE = conllu(
    (1, "나는", 7, "nsubj", "_"),
    (2, "새", 3, "amod", "_"),
    ("3-4", "책을", "_", "_", "_"),
    (3, "책", 7, "obj", "_"),
    (4, "을", 3, "case", "_"),
    ("4.1", "사서", "_", "_", "_"),
    (5, "—", 3, "punct", "_"),
    (6, "빨리", 7, "advmod", "_"),
    (7, "읽었다", 0, "root", "SpaceAfter=No"),
    (8, ".", 7, "punct", "_"),
)


def read(tmp_path, content, name="gold.txt"):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return read_phrases(tmp_path / name)


def test_conllu_with_multiword_tokens_empty_nodes_and_punctuation(tmp_path):
    expected = GoldSentence.from_phrases(["나는", "새 책을", "—", "빨리 읽었다."])
    arcs = (6, "nsubj"), (3, "amod"), (6, "obj"), None, (6, "advmod"), (0, "root")
    assert (
        read(tmp_path, TREE * 2)
        == [expected._replace(arcs=arcs, upos=(None,) * 6, morphemes=(None,) * 6)] * 2
    )


def test_a_word_without_a_head_leaves_its_gaps_undecided(tmp_path):
    tokens = (1, "새", 2, "amod", "_"), (2, "책을", "_", "_", "_"), (3, "읽었다", 0, "root", "_")
    (found,) = read(tmp_path, conllu(*tokens))
    assert (found.ends[0], found.undecided, found.arcs[1]) == (False, {1}, None)
    scores = phrase_scores([[False, False, True]], [found.ends], [found.undecided])
    assert scores == phrase_scores([[False, True, True]], [found.ends], [found.undecided]) | {
        "ratio": 1 / 3
    }


def test_bars_between_phrases(tmp_path):
    found = read(tmp_path, "나는 | 새 책을  |  a|b \\| 읽었다\n\n한 구절\n")
    phrases = [["나는", "새 책을", "a|b | 읽었다"], ["한 구절"]]
    assert found == list(map(GoldSentence.from_phrases, phrases))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("구절 표시가 없는 문장\n", "neither CoNLL-U nor"),
        ("\n", "no sentence"),
        (TREE + conllu((1, "비", 5, "dep", "_")), "line 14 has a HEAD, 5, outside"),
        (conllu((1, "비", 2, "dep", "_"), (2, "눈", 1, "dep", "_")), "line [23] lies on a cycle"),
        (conllu((1, "비", 0, "root", "_"), (3, "눈", 1, "dep", "_")), "line 3 has the ID 3"),
        (conllu((1, "비", 0, "root", "_"), (2, "눈", "x", "dep", "_")), "line 3 is not valid"),
        ("비\tB\n눈\tI\n바람 구름 해\n", "line 3"),
        ('{"text": "비"}\n', "neither our JSON Lines"),
    ],
)
def test_a_file_without_phrases_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_scores_on_a_worked_example():
    gold = [[False, True, False, True, True], [False, True]]
    ours = [[False, True, True, True, True], [True, True]]
    assert PhraseMetric().compute(predictions=ours, references=gold) == pytest.approx(
        {"span_f1": 2 * 2 / (6 + 4), "boundary_f1": 2 / 3, "mcc": 2 / 24**0.5, "ratio": 6 / 7}
    )


def test_baselines():
    scores = baseline_scores([[True, False, True, False, True]])
    assert scores["every_two_words"]["span_f1"] == 1
    assert scores["every_word"]["span_f1"] == pytest.approx(2 * 1 / (5 + 3))
    assert scores["whole_sentence"]["ratio"] == pytest.approx(1 / 5)


@pytest.mark.parametrize("prior", ["rules", "treebank"])
def test_a_prior_cuts_by_grammar(tokenizer, prior):
    (found,) = predict(
        tiny_model(tokenizer, prior=prior), tokenizer, ["동생은 어제 친구의 선물을 받았다."]
    )
    assert [phrase["text"] for phrase in found["phrases"]] == [
        "동생은",
        "어제",
        "친구의 선물을 받았다.",
    ]


@pytest.mark.slow
def test_a_users_own_convention_reaches_the_trained_model(tmp_path, brief_adaptation):
    """The parser joins an object to its verb. This user never does."""
    prior = tmp_path / "mine.txt"
    prior.write_text(
        "".join(" | ".join(text.split()) + "\n" for text in TEXTS[:40]), encoding="utf-8"
    )
    train(SAMPLE, tmp_path / "model", prior=prior, max_steps=6, eval=SAMPLE)
    prior.unlink()
    model, tokenizer = load(tmp_path / "model")
    assert model.config.target_ratio > 0.95
    (found,) = predict(model, tokenizer, NEW_TEXTS[:1])
    assert [phrase["text"] for phrase in found["phrases"]] == NEW_TEXTS[0].split()


@pytest.mark.parametrize("form", ["jsonl", "conll", "label-studio"])
def test_exported_phrases_come_back_in(hsk, trained, tmp_path, form):
    file = tmp_path / "exported"
    hsk(
        "predict", *NEW_TEXTS, "# 하나 | 둘", "--model", trained, "--format", form, "--output", file
    )
    scores = json.loads(hsk("evaluate-phrases", file, "--model", trained, "--json").out)
    assert (scores["sentences"], scores["span_f1"]) == (5, 1)
    assert scores["baselines"]["every_word"]["span_f1"] < 0.5


def test_a_correction_in_label_studio_overrules_the_prediction(tmp_path):
    def regions(*spans):
        return {"result": [{"type": "labels", "value": {"start": a, "end": b}} for a, b in spans]}

    task = {
        "data": {"text": "나는 새 책을 읽었다"},
        "predictions": [regions((0, 11))],
        "annotations": [regions((3, 6)), {**regions((0, 4)), "was_cancelled": True}],
    }
    assert read(tmp_path, json.dumps([task])) == [
        GoldSentence.from_phrases(["나는", "새 책을", "읽었다"])
    ]
