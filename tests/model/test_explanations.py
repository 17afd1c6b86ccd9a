"""Importance against real deletion, and evidence against a task whose evidence is known."""

import numpy as np
import pytest

from hsk_hf.inference import classify
from hsk_hf.model import explanations
from hsk_hf.saving.loading import load
from hsk_hf.text.answers import common_scripts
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


def test_a_toss_up_and_a_strange_text_are_each_unsure(trained):
    model, tokenizer = load(trained)
    strange = ["The quick brown fox jumps", "ㅋㅋㅋ", ""]
    model.logit_bias[0] += 50  # No toss-up is left.
    assert [one.unsure for one in classify(model, tokenizer, TEXTS[:3] + strange)] == [
        False
    ] * 3 + [True] * 3
    model.logit_bias[:2] = 50
    model.network_scale.zero_()
    model.set_linear_heads({})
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
