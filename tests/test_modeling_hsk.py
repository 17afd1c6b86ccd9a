import copy

import pytest
import regex
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count
from transformers import AutoModel, AutoModelForSequenceClassification

from hsk_hf import HSKConfig, HSKForSequenceClassification, InputError
from hsk_hf.inference import classify, run
from hsk_hf.model import batches as precision
from hsk_hf.model.packing import Layout
from hsk_hf.training.examples import encode
from tests.helpers import (
    NEW_LABELS,
    NEW_TEXTS,
    TEXTS,
    assert_same_predictions,
    from_pretrained,
    predict,
    python,
    rollouts,
    tiny_model,
    with_only,
)

LONG = " ".join(TEXTS[:40])
MIXED = [*NEW_TEXTS, "", "비", LONG, "ㅋㅋ 좋다😀"]


@pytest.mark.parametrize("part", ["network", "lexicon", "probe"])
def test_each_part_alone_gives_new_sentences_their_labels(trained, part):
    model, tokenizer = with_only(part, trained)
    model.logit_bias.zero_()
    assert [found["label"] for found in predict(model, tokenizer, NEW_TEXTS)] == NEW_LABELS


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_text_is_the_same_alone_and_in_a_padded_batch(loaded, side):
    model, tokenizer = loaded
    inputs = tokenizer(MIXED, padding=True, padding_side=side, return_tensors="pt")
    together = model(**inputs)
    for row, text in enumerate(MIXED):
        alone_inputs = tokenizer(text, return_tensors="pt")
        alone = model(**alone_inputs)
        real, own = inputs["attention_mask"][row] > 0, alone_inputs["attention_mask"][0] > 0
        torch.testing.assert_close(together.logits[row], alone.logits[0], atol=1e-4, rtol=0)
        assert torch.equal(together.phrase_ends[row][real], alone.phrase_ends[0][own])


@pytest.mark.slow
def test_a_fresh_process_gives_the_same_answers(loaded, tmp_path):
    for part in loaded:
        part.save_pretrained(tmp_path)
    found = python(
        """
        import json, sys, hsk_hf
        from transformers import pipeline
        print(json.dumps(pipeline("phrase-structure", model=sys.argv[1])(sys.argv[2:])))
        """,
        tmp_path,
        *MIXED,
    )
    assert_same_predictions(found, list(predict(*loaded, MIXED)))


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.text(st.characters(exclude_categories=()) | st.sampled_from("비가 온다 는.ㅋ\n\u0301\u1161"))
)
@example("가" * 99 + "\u1100\u1161\u11a8" + "나" * 150)
@example("a" + "\u0301" * 2000)
def test_phrases_are_ordered_slices_that_cover_every_visible_character(loaded, text):
    (found,) = predict(*loaded, [text])
    between, at = "", 0
    for phrase in found["phrases"]:
        assert at <= phrase["start"] < phrase["end"]
        assert phrase["text"] == text[phrase["start"] : phrase["end"]]
        between, at = between + text[at : phrase["start"]], phrase["end"]
    assert regex.fullmatch(r"[\s\p{Cc}\p{Default_Ignorable_Code_Point}]*", between + text[at:])


def test_the_classifier_uses_the_phrases_that_are_reported(loaded):
    model, tokenizer = loaded
    inputs = tokenizer(NEW_TEXTS, padding=True, return_tensors="pt")
    free = model(**inputs)
    assert torch.equal(model(**inputs, phrase_ends=free.phrase_ends).logits, free.logits)
    assert not torch.allclose(
        model(**inputs, phrase_ends=inputs["eojeol_ends"]).logits, free.logits
    )
    assert (free.phrase_ends <= inputs["eojeol_ends"]).all()


@pytest.mark.slow
def test_each_rollout_is_scored_as_if_it_ran_alone(loaded):
    model, tokenizer = loaded
    inputs = tokenizer(MIXED, padding=True, return_tensors="pt")
    rolled = rollouts(model, inputs, 3)
    for ends, logits in zip(rolled.rollout_ends, rolled.rollout_logits, strict=True):
        alone = model(**inputs, phrase_ends=ends).logits
        torch.testing.assert_close(logits, alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("prior", ["none", "rules", "treebank"])
def test_an_untrained_policy_is_its_prior(tokenizer, prior):
    inputs = tokenizer(NEW_TEXTS, padding=True, return_tensors="pt")
    assert not rollouts(tiny_model(tokenizer, prior=prior), inputs, 1).kl.any()


def test_word_attention_stays_inside_a_phrase(tokenizer):
    model = tiny_model(tokenizer, num_phrase_layers=0, num_hidden_layers=0).eval().hsk
    inputs = tokenizer(["비가 온다", "비가 춥다"], padding=True, return_tensors="pt")
    states = model(**inputs, phrase_ends=inputs["eojeol_ends"]).last_hidden_state
    torch.testing.assert_close(states[0, 0], states[1, 0])
    assert not torch.allclose(states[0, 1], states[1, 1])


def test_a_phrase_on_another_topic_counts_against_the_label(loaded):
    (found,) = predict(*loaded, ["기온이 떨어지고 바람이 불고 비가 내리겠다. 선수들이 우승했다."])
    assert found["label"] == "날씨"
    assert found["phrases"][-1]["importance"] < 0 < found["phrases"][0]["importance"]


def count_flops(model, inputs):
    """Return the output, all operations, and attention's, for which torch has no CPU formula."""
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    formulas = {kernel: lambda *shapes, **_: sdpa_flop_count(*shapes[:3])}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        output = model(**inputs)
    return output, counter.get_total_flops(), counter.get_flop_counts()["Global"][kernel]


def test_a_long_text_is_read_whole_at_linear_cost(loaded, monkeypatch):
    model, tokenizer = loaded
    costs = []
    for copies in (1, 10):
        inputs = tokenizer(" ".join([LONG] * copies), return_tensors="pt")
        output, *cost = count_flops(model, inputs)
        costs.append(cost)
        assert (output.importance[output.phrase_ends > 0] != 0).all()
        endings = inputs["morphology"][..., 0]
        layout = Layout(inputs["attention_mask"], inputs["eojeol_ends"], endings, 128)
        assert layout.windows.width <= 128 + 8
        assert set(inputs["input_ids"][0, layout.windows.last].tolist()) == {
            tokenizer.get_vocab()["."]
        }
    (total, attention), (long_total, long_attention) = costs
    assert long_total < 11 * total and 0 < long_attention < 15 * attention
    monkeypatch.setattr(model.config, "window_size", 10**6)
    assert count_flops(model, inputs)[2] > 10 * long_attention


def test_a_wide_model_uses_bf16_where_there_is_any_and_cuts_the_same(tokenizer, monkeypatch):
    model = tiny_model(tokenizer, hidden_size=precision.MIN_WIDTH)
    found = {}
    for present in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda x=present: {"amx_bf16": x})
        ((_, found[present]),) = run(model, encode(tokenizer, NEW_TEXTS, [0] * 4))
    assert torch.equal(found[True]["phrase_ends"], found[False]["phrase_ends"])
    assert 1e-5 < (found[True]["logits"] - found[False]["logits"]).abs().max() < 0.05


def test_the_base_model_and_a_new_head_load_from_a_classifier(loaded, trained):
    model, tokenizer = loaded
    inputs = tokenizer(NEW_TEXTS, padding=True, return_tensors="pt")
    expected = model.hsk(**inputs).pooler_output
    torch.testing.assert_close(AutoModel.from_pretrained(trained)(**inputs).pooler_output, expected)
    relabelled = HSKForSequenceClassification.from_pretrained(
        trained, num_labels=2, ignore_mismatched_sizes=True
    )
    torch.testing.assert_close(relabelled.hsk(**inputs).pooler_output, expected)
    assert relabelled(**inputs).logits.abs().max() < 10


def test_an_override_cannot_bypass_the_configs_checks(trained):
    with pytest.raises(InputError, match="hidden_size"):
        HSKForSequenceClassification.from_pretrained(trained, hidden_size=7)


@pytest.mark.parametrize(
    "labels",
    [
        {"id2label": {"1": "가", "0": "나"}},
        {"id2label": {0: "나", 1: "가"}},
        {"label2id": {"가": 1, "나": 0}},
    ],
)
def test_either_map_of_labels_gives_both(labels):
    config = HSKConfig(**labels)
    assert (config.id2label, config.label2id) == ({0: "나", 1: "가"}, {"나": 0, "가": 1})


def test_other_labels_drop_what_was_fitted_for_the_old_ones_and_other_names_do_not(trained, loaded):
    inputs = loaded[1](NEW_TEXTS, padding=True, return_tensors="pt")
    for load_model in (HSKForSequenceClassification, AutoModelForSequenceClassification):
        renamed = load_model.from_pretrained(trained, id2label=dict(enumerate("abcd")))
        torch.testing.assert_close(renamed(**inputs).logits, loaded[0](**inputs).logits)
        model = load_model.from_pretrained(
            trained, id2label=dict(enumerate("abc")), ignore_mismatched_sizes=True
        )
        assert (len(model.lexicon.keys), model.probe, len(model.regions)) == (0, None, 0)
        assert model.config.label2id["c"] == 2


def test_hidden_states_line_up_with_the_tokens(loaded):
    inputs = loaded[1](NEW_TEXTS[:2], padding=True, return_tensors="pt")
    first, last = loaded[0](**inputs, output_hidden_states=True).hidden_states
    assert torch.equal(first.any(-1), inputs["attention_mask"].bool())
    whole = loaded[0].hsk(**inputs)
    torch.testing.assert_close(last[0][whole.phrase_ends[0] > 0][0], whole.last_hidden_state[0, 0])
    with pytest.raises(InputError, match="transformers-interpret"):
        loaded[0](inputs["input_ids"])


def test_no_phrase_crosses_a_sentences_end_or_a_line_break(tokenizer):
    model = tiny_model(tokenizer, prior="none")
    model.hsk.decoding_bias.fill_(-16)
    (found,) = predict(model, tokenizer, ["비가 온다. 오늘의\n날씨는 3.5도 정도다"])
    assert [one["text"] for one in found["phrases"]] == [
        "비가 온다.",
        "오늘의",
        "날씨는 3.5도 정도다",
    ]


def test_classify_inside_a_training_loop_leaves_the_model_as_it_was(trained):
    model, tokenizer = from_pretrained(trained)
    expected = list(predict(model, tokenizer, NEW_TEXTS))
    model.train().hsk.policy.eval()
    modes, weights = [x.training for x in model.modules()], copy.deepcopy(model.state_dict())
    for document, answer in zip(classify(model, tokenizer, NEW_TEXTS), expected, strict=True):
        assert document.to_dict() == answer
        assert [x.training for x in model.modules()] == modes and torch.is_grad_enabled()
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", ["transformers, hsk_hf", "hsk_hf, transformers", "hsk_hf.modeling_hsk"]
)
def test_the_pipelines_are_registered_whatever_is_imported_first(imports):
    tasks = python(f"""
        import json, {imports}
        from transformers.pipelines import PIPELINE_REGISTRY
        print(json.dumps(PIPELINE_REGISTRY.get_supported_tasks()))
    """)
    assert {"phrase-structure", "sentence-structure"} <= set(tasks)
