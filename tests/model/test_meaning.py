"""The shipped base reads structure, shares its encoder with the parser, and needs no analyser."""

import json

import pytest
import torch

from hsk_hf import HSKTokenizer, HSKTrainer, HSKTrainingArguments
from hsk_hf.inference import classify
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.saving.loading import BASE, PARSER, load
from tests.helpers import (
    NEW_LABELS,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    TINY,
    python,
    tiny_model,
    train_quickly,
)

# Each text with a label, and one with much the same words and the other label.
TURNED = [
    ("국물이 맛있다", "국물이 맛있지 않다"),
    ("설명이 어색하지 않았어요", "설명이 어색했어요"),
    ("기분이 좋다", "기분이 안 좋다"),
    ("처음은 따분했지만 끝은 훌륭했다", "처음은 훌륭했지만 끝은 따분했다"),
]


@pytest.fixture(scope="module")
def sentiment():
    return load("sentiment")


@pytest.mark.parametrize("pair", TURNED)
def test_negation_and_contrast_turn_the_label(sentiment, pair):
    assert [one.label for one in classify(*sentiment, pair)] == ["positive", "negative"]


@pytest.mark.parametrize("pair", TURNED)
def test_the_base_alone_turns_its_tone(pair):
    base, tones = BASE.load(), []
    for words in map(str.split, pair):
        whole = Groups.of_sizes(torch.tensor([len(words)]))
        tones.append(base(Letters.of(words), whole, whole, 0.6).views[-1][:, 0].sum())
    assert tones[0] > 0 > tones[1]


@pytest.mark.parametrize("share", [0.01, 0.3])
@pytest.mark.parametrize("predicate", ["지루하지 않았다", "안 좋았다", "추천할 수 없었다"])
def test_evidence_keeps_a_predicate_whole(sentiment, predicate, share):
    (found,) = classify(*sentiment, [f"어제 동네에서 본 그것은 {predicate}"], evidence_share=share)
    assert predicate in [span.text[-len(predicate) :] for span in found.evidence]


def test_evidence_never_speaks_against_its_label():
    model, tokenizer = load("sentiment")
    model.logit_bias[model.config.label2id["positive"]] += 100
    mixed, bad = classify(
        model, tokenizer, ["최악이다 쓰레기 최고다", "최악이다"], evidence_share=1
    )
    assert (mixed.label, [span.text for span in mixed.evidence]) == ("positive", ["최고다"])
    assert (bad.label, bad.evidence) == ("positive", [])


def test_the_command_finds_a_shipped_model_by_name(hsk):
    printed = hsk("predict", "--model", "sentiment", "--format", "jsonl", TURNED[0][1]).out
    assert json.loads(printed)["label"] == "negative"


@pytest.mark.slow
def test_prediction_starts_no_process(trained):
    code = """
        import json, sys
        started = []
        sys.addaudithook(lambda event, given: event == "subprocess.Popen" and started.append(given))
        from hsk_hf.cli import main
        assert main(["predict", "비가 온다", *sys.argv[1:]]) == 0
        print(json.dumps(any("java" in str(given[0]) for given in started)))
    """
    assert not python(code)
    assert not python(code, "--model", trained)
    assert python(code, "--model", TINY["base"].with_name("format-2"))


def test_the_parser_reads_the_states_that_the_base_computed(trained):
    model, tokenizer = load(trained)
    model.hsk.set_parser(PARSER.load())
    passes = []
    model.hsk.embeddings.base.encoder.layer.register_forward_hook(lambda *_: passes.append(1))
    list(classify(model, tokenizer, NEW_TEXTS[:1]))
    assert (len(passes), model.hsk.prior.parser.encoder) == (1, None)
    torch.testing.assert_close(
        model.hsk.embeddings.base.encoder.state_dict(), PARSER.load().encoder.state_dict()
    )


def test_a_parser_with_another_encoder_keeps_its_own(tmp_path):
    train_quickly(SAMPLE, tmp_path, base=TINY["base"].with_name("format-2-base"))
    torch.testing.assert_close(
        load(tmp_path)[0].hsk.prior.parser.state_dict(), PARSER.load(TINY["prior"]).state_dict()
    )


def test_raw_pieces_end_where_the_analyser_cut_and_spell_the_text():
    texts = ["선수가 왔다.", "선수는 경기를 했다.", "감독은 선수를 불렀다."] * 3
    tokenizer = HSKTokenizer.train(texts + TEXTS, analyzes=False)
    assert tokenizer.tokenize("선수를 감독은") == ["선수", "##를", "감독", "##은"]
    assert "".join(tokenizer.tokenize("왔다.")).replace("##", "") == "왔다."
    assert set(tokenizer("왔다")) == set(HSKTokenizer.train(texts)("왔다"))


@pytest.mark.parametrize(
    ("options", "analyzes"),
    [({}, False), ({"analyze_texts": True}, True), ({"prior": "rules"}, True)],
)
def test_the_analyser_runs_on_every_text_only_where_it_is_needed(tmp_path, options, analyzes):
    train_quickly(SAMPLE, tmp_path, **options)
    tags = HSKTokenizer.from_pretrained(tmp_path)("비가 내렸다")["tag_ids"]
    assert (len(set(tags)) > 1) == analyzes


def test_a_model_without_morphemes_gets_them_for_a_prior_that_needs_them(trained, tmp_path):
    train_quickly(SAMPLE, tmp_path, from_model=trained, prior="rules")
    *found, cut = classify(*load(tmp_path), [*NEW_TEXTS, "동생은 어제 친구의 선물을 받았다."])
    assert [one.label for one in found] == NEW_LABELS
    assert [one.text for one in cut.phrases] == ["동생은", "어제", "친구의 선물을 받았다."]


@pytest.mark.parametrize("analyzes", [False, True])
def test_the_trainer_warns_of_a_prior_that_gets_no_morphemes(tmp_path, caplog, analyzes):
    tokenizer = HSKTokenizer(pieces=["[PAD]", "[UNK]"], analyzes=analyzes)
    args = HSKTrainingArguments(str(tmp_path), use_cpu=True)
    HSKTrainer(tiny_model(tokenizer, prior="rules"), args, processing_class=tokenizer)
    assert ("this tokenizer gives none" in caplog.text) != analyzes
