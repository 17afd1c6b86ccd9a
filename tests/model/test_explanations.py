"""Importance against real deletion, and evidence against a task whose evidence is known."""

import itertools
import random

import numpy as np
import pytest
import torch
from datasets import Dataset

from hsk_hf import HSKTrainer, HSKTrainingArguments
from hsk_hf.inference import classify
from hsk_hf.model import explanations
from hsk_hf.model import explanations as evidence
from hsk_hf.model.packing import Groups
from hsk_hf.saving.loading import load
from hsk_hf.text.answers import common_scripts
from hsk_hf.training.objectives import reinforce
from tests.helpers import NEW_TEXTS, TEXTS, tiny_model, with_only

MIXTURES = [f"{first} {second}" for first, second in zip(TEXTS[:12], TEXTS[5:], strict=False)]


@pytest.mark.slow
@pytest.mark.parametrize(("part", "least"), [("network", 0.8), ("lexicon", 0.97), ("probe", 0.97)])
def test_importance_is_the_fall_in_log_odds_when_the_phrase_is_deleted(trained, part, least):
    model, tokenizer = with_only(part, trained)

    def log_odds(text, label):
        chance = next(classify(model, tokenizer, [text])).scores[label]
        return np.log(chance / (1 - chance))

    def falls(texts):
        for found in classify(model, tokenizer, texts):
            whole = log_odds(found.text, found.label)
            for phrase in found.phrases:
                rest = found.text[: phrase.start] + found.text[phrase.end :]
                yield phrase.importance, whole - log_odds(rest, found.label)

    said, real = np.array(list(falls(MIXTURES))).T
    assert np.corrcoef(said, real)[0, 1] > least
    assert said.std() == pytest.approx(real.std(), rel=0.3)


@pytest.mark.parametrize("share", [None, 0.15, 0.7])
def test_evidence_keeps_to_its_share_and_lies_inside_phrases(loaded, share):
    for found in classify(*loaded, [*NEW_TEXTS, "비", " ".join(TEXTS)], evidence_share=share):
        kept, words = (
            sum(len(span.text.split()) for span in found.evidence),
            len(found.text.split()),
        )
        assert 1 <= kept <= max(1, words * share if share else min(0.4 * words, 40))
        for span in found.evidence:
            assert span.text == found.text[span.start : span.end]
            assert any(one.start <= span.start < span.end <= one.end for one in found.phrases)


def test_evidence_is_the_words_that_give_the_label(loaded):
    (found,) = classify(
        *loaded, ["그런데 그 사람은 나에게 기온 영하 라고 말하고 나서 갔다"], evidence_share=0.2
    )
    assert (found.label, " ".join(span.text for span in found.evidence)) == ("날씨", "기온 영하")


def test_among_many_labels_the_close_ones_explain_as_all_would(tokenizer, monkeypatch):
    model = tiny_model(tokenizer, id2label={n: str(n) for n in range(100)}).eval()
    model.network_scale.fill_(20)
    inputs = tokenizer(MIXTURES[0], return_tensors="pt")
    exact = model(**inputs).importance
    monkeypatch.setattr(explanations, "MAX_SHARES", 0)
    assert 0 < (model(**inputs).importance - exact).abs().max() < 0.05 * exact.abs().max()


def test_the_sampled_gradient_of_keeping_equals_the_exact_one():
    torch.manual_seed(0)
    logits, copies = torch.randn(3, requires_grad=True), 50_000

    def reward(kept):
        return 2.0 * (kept[..., 0] & ~kept[..., 1]) - 0.5 * kept.sum(-1)

    everything = torch.tensor(list(itertools.product([False, True], repeat=3)))
    chances = torch.where(everything, logits.sigmoid(), 1 - logits.sigmoid()).prod(1)
    (exact,) = torch.autograd.grad(-chances @ reward(everything), logits)
    policy = evidence.Selections(logits.repeat(copies), Groups.of_sizes(torch.full((copies,), 3)))
    kept = policy.sample(4)
    loss = reinforce(reward(kept.view(4, copies, 3)), policy.log_prob(kept))
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], exact, atol=0.005, rtol=0)


def test_dropped_words_are_really_gone(loaded):
    model, tokenizer = loaded
    batch = model.hsk.embed(**tokenizer(["비가 선수 온다"], return_tensors="pt")).batch
    kept = (batch.layout.eojeols.index != 1)[None, None]
    without = model.hsk.embed(**tokenizer(["비가 온다"], return_tensors="pt"))
    torch.testing.assert_close(model.hsk.embed_batch(batch.keeping(kept)).vectors, without.vectors)


@pytest.mark.slow
def test_policy_gradient_finds_the_one_word_that_gives_the_label(tokenizer, tmp_path, monkeypatch):
    """The start from importance is cut off, so only the reward can point to the word."""
    monkeypatch.setattr(
        evidence, "support_features", lambda support, *_: support.new_zeros(*support.shape, 4)
    )
    draw, cues = random.Random(0), ["바람", "금리"]
    words = [draw.sample([cues[row % 2], "오늘", "내일", "경기", "선수"], 5) for row in range(256)]
    texts = [" ".join(one) for one in words]
    config = {"evidence_size": 8, "dropout": 0, "supporting_evidence": False}
    model = tiny_model(tokenizer, id2label={0: "a", 1: "b"}, **config)

    def hits():
        found = classify(model, tokenizer, texts, evidence_share=0.2)
        return np.mean([one.evidence[0].text in cues for one in found])

    assert hits() < 0.4
    settings = {"max_steps": 120, "learning_rate": 0.01, "suppression": 2, "adversarial_norm": 0}
    args = HSKTrainingArguments(
        str(tmp_path), use_cpu=True, write_model_card=False, save_strategy="no", **settings
    )
    data = Dataset.from_dict({"text": texts, "label": [0, 1] * 128})
    trainer = HSKTrainer(model, args, train_dataset=data, processing_class=tokenizer)
    trainer.train()
    assert hits() > 0.95
    output = model(
        **tokenizer(texts, return_tensors="pt", padding=True),
        num_rollouts=4,
        evidence_for=torch.eye(2).repeat(128, 1),
    )
    assert output.kept_share.mean() < 0.3


def test_a_toss_up_and_a_strange_text_are_each_unsure(trained):
    model, tokenizer = load(trained)
    strange = ["The quick brown fox jumps", "ㅋㅋㅋ", ""]
    model.logit_bias[0] += 50  # No toss-up is left.
    assert [one.unsure for one in classify(model, tokenizer, TEXTS[:3] + strange)] == [
        False
    ] * 3 + [True] * 3
    model.logit_bias[:2] = 50
    for scale in (model.network_scale, model.lexicon.scale, model.probe.weight):
        scale.zero_()
    assert next(classify(model, tokenizer, TEXTS)).unsure


def test_a_text_in_a_script_that_training_hardly_held_is_unsure(trained):
    model, tokenizer = load(trained)
    model.novelty, model.logit_bias[0] = None, 50  # The other two reasons are gone.
    foreign, own = (
        ["It was awful 진짜", "Очень плохо", "天气很好", "ひどい"],
        ["iPhone 가격 인상", "3:0"],
    )
    assert [x.unsure for x in classify(model, tokenizer, foreign + own)] == [True] * 4 + [False] * 2
    assert common_scripts(TEXTS + foreign[:1] * 2 + foreign[2:3] * 10) == ["CJK", "HANGUL"]
