import gc
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import regex
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModel, pipeline

from hsk_hf import HSKForSequenceClassification, InputError, precision
from hsk_hf.inference import predict, run
from hsk_hf.nn.layout import Layout
from hsk_hf.nn.heads.lexicon import CODE_POINT_BITS, Lexicon
from hsk_hf.persistence.loading import load
from hsk_hf.storage import SHIPPED_MODEL
from hsk_hf.training.examples import encode
from hsk_hf.training.recipe.lexicon import count_ngrams
from tests.helpers import NEW_LABELS, NEW_TEXTS, ROOT, TEXTS, python, tiny_model

LONG = " ".join(TEXTS[:40])
MIXED = [*NEW_TEXTS, "", "비", LONG, "ㅋㅋ 좋다😀"]


@pytest.fixture(scope="module")
def loaded(trained):
    return load(trained)


def assert_same_predictions(found, expected):
    def exact(rows):
        return [(r["label"], [(p["start"], p["end"]) for p in r["phrases"]]) for r in rows]

    def numbers(rows):
        return [x for r in rows for x in (r["score"], *(p["importance"] for p in r["phrases"]))]

    assert exact(found) == exact(expected)
    assert numbers(found) == pytest.approx(numbers(expected), abs=3e-4)


def test_new_sentences_get_their_labels(loaded):
    assert [found["label"] for found in predict(*loaded, NEW_TEXTS)] == NEW_LABELS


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


@pytest.mark.parametrize("enabled", [True, False])
def test_the_callers_code_finds_the_garbage_collector_as_it_left_it(loaded, enabled):
    seen = []

    def texts():
        for text in MIXED:
            seen.append(gc.isenabled())
            yield text

    (gc.enable if enabled else gc.disable)()
    try:
        seen.extend(gc.isenabled() for _ in predict(*loaded, texts(), batch_size=2))
        with pytest.raises(AttributeError):
            list(predict(loaded[0], SimpleNamespace(analyzer="kkma"), MIXED))
        seen.append(gc.isenabled())
    finally:
        gc.enable()
    assert seen == [enabled] * (2 * len(MIXED) + 1)


def test_both_pipelines_agree(trained):
    phrases = pipeline("phrase-structure", model=str(trained))
    labels = pipeline("text-classification", model=str(trained))
    found = phrases(MIXED)
    assert_same_predictions([phrases(text) for text in MIXED], found)
    assert_same_predictions(list(phrases(iter(MIXED), batch_size=3)), found)
    assert list(found[0]) == ["text", "label", "score", "phrases"]
    assert phrases([]) == []
    for ours, stock in zip(found, labels(MIXED, batch_size=3), strict=True):
        assert stock == {"label": ours["label"], "score": pytest.approx(ours["score"], abs=1e-5)}


def test_the_pipeline_defaults_to_the_shipped_model():
    assert pipeline("phrase-structure")("프로야구 개막전서 끝내기 홈런")["label"] == "스포츠"
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) <= 20_000_000


def test_a_model_runs_in_half_precision(trained):
    found = pipeline("phrase-structure", model=str(trained), dtype=torch.bfloat16)(NEW_TEXTS)
    assert [one["label"] for one in found] == NEW_LABELS


def test_a_saved_pipeline_loads_without_remote_code(trained, tmp_path):
    first = pipeline("phrase-structure", model=str(trained))
    first.save_pretrained(tmp_path)
    assert pipeline("phrase-structure", model=str(tmp_path))(TEXTS[0]) == first(TEXTS[0])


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


def test_each_rollout_is_scored_as_if_it_ran_alone(loaded):
    model, tokenizer = loaded
    inputs = tokenizer(MIXED, padding=True, return_tensors="pt")
    rolled = model(**inputs, num_rollouts=3)
    for ends, logits in zip(rolled.rollout_ends, rolled.rollout_logits, strict=True):
        alone = model(**inputs, phrase_ends=ends).logits
        torch.testing.assert_close(logits, alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("prior", ["none", "rules", "treebank"])
def test_an_untrained_policy_is_its_prior(tokenizer, prior):
    inputs = tokenizer(NEW_TEXTS, padding=True, return_tensors="pt")
    assert not tiny_model(tokenizer, prior=prior)(**inputs, num_rollouts=1).kl.any()


def test_word_attention_stays_inside_a_phrase(tokenizer):
    model = tiny_model(tokenizer, num_phrase_layers=0, num_hidden_layers=0).eval().hsk
    inputs = tokenizer(["비가 온다", "비가 춥다"], padding=True, return_tensors="pt")
    states = model(**inputs, phrase_ends=inputs["eojeol_ends"]).last_hidden_state
    torch.testing.assert_close(states[0, 0], states[1, 0])
    assert not torch.allclose(states[0, 1], states[1, 1])


def test_importance_adds_up_to_the_labels_lead(loaded):
    model, tokenizer = loaded
    output = model(**tokenizer([NEW_TEXTS[0]], return_tensors="pt"))
    logits = output.logits[0]
    earned = logits - model.network_scale * model.classifier.bias - model.logit_bias
    rivals = torch.arange(4) != logits.argmax()
    lead = earned[logits.argmax()] - logits[rivals].softmax(0) @ earned[rivals]
    torch.testing.assert_close(output.importance.sum(), lead, atol=1e-4, rtol=0)


def test_a_phrase_on_another_topic_counts_against_the_label(loaded):
    (found,) = predict(*loaded, ["기온이 떨어지고 바람이 불고 비가 내리겠다. 선수들이 우승했다."])
    assert found["label"] == "날씨"
    assert found["phrases"][-1]["importance"] < 0 < found["phrases"][0]["importance"]


def test_a_long_text_is_read_whole_at_linear_cost(loaded):
    model, tokenizer = loaded
    costs = []
    for copies in (1, 10):
        inputs = tokenizer(" ".join([LONG] * copies), return_tensors="pt")
        with FlopCounterMode(display=False) as counter:
            output = model(**inputs)
        costs.append(counter.get_total_flops())
        assert (output.importance[output.phrase_ends > 0] != 0).all()
        endings = inputs["morphology"][..., 0]
        layout = Layout(inputs["attention_mask"], inputs["eojeol_ends"], endings, 128)
        assert layout.windows.width <= 128 + 8
        assert set(inputs["input_ids"][0, layout.windows.last].tolist()) == {
            tokenizer.get_vocab()["."]
        }
    assert costs[1] < 11 * costs[0]


def test_the_lexicon_equals_scikit_learns_tf_idf(tokenizer):
    texts = [*TEXTS[:6], "비 비 비가 와요"]
    keys, _ = count_ngrams(encode(tokenizer, texts, [0] * len(texts)))
    shifts = [CODE_POINT_BITS * place for place in (2, 1, 0)]
    points = (keys[:, None] >> shifts) % (1 << CODE_POINT_BITS)
    spelled = ["".join(chr(point) for point in row if point) for row in points]

    def grams(text):
        def runs(letters):
            return [letters[at : at + n] for n in (1, 2, 3) for at in range(len(letters) - n + 1)]

        edges = [run for word in text.split() for run in runs(f" {word} ") if " " in run != " "]
        return runs(text.replace(" ", "")) + edges

    assert set(spelled) == {gram for text in texts for gram in grams(text)}
    peer = TfidfVectorizer(analyzer=grams, sublinear_tf=True, vocabulary=spelled)
    features = peer.fit_transform(texts)
    lexicon = Lexicon(len(keys), 3)
    lexicon.keys[:], lexicon.salience[:] = torch.tensor(keys), torch.tensor(peer.idf_)
    lexicon.weight.normal_()
    lexicon.scale.fill_(1)
    tokens = tiny_model(tokenizer).hsk.embed(**tokenizer(texts, padding=True, return_tensors="pt"))
    found = tokens.layout.texts.sum(lexicon(tokens.char_ids, tokens.layout))
    np.testing.assert_allclose(found, features @ lexicon.weight.numpy(), atol=1e-5)


def test_the_lexicon_stresses_a_documents_opening_as_it_did_in_training(tokenizer):
    texts = [f"눈 {LONG}", f"{LONG} 눈"]
    keys, counts = count_ngrams(encode(tokenizer, texts, [0, 0]))
    early, late = counts.toarray()[:, keys == ord("눈")]
    assert early > late
    lexicon = Lexicon(len(keys), 3)
    lexicon.keys[:], lexicon.salience[:] = torch.tensor(keys), 1
    lexicon.weight.normal_()
    lexicon.scale.fill_(1)
    tokens = tiny_model(tokenizer).hsk.embed(**tokenizer(texts, padding=True, return_tensors="pt"))
    found = tokens.layout.texts.sum(lexicon(tokens.char_ids, tokens.layout))
    np.testing.assert_allclose(found, normalize(counts) @ lexicon.weight.numpy(), atol=1e-4)


def test_a_wide_model_uses_bf16_where_there_is_any_and_cuts_the_same(tokenizer, monkeypatch):
    model = tiny_model(tokenizer, hidden_size=precision.MIN_WIDTH)
    found = {}
    for present in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda x=present: {"amx_bf16": x})
        ((_, found[present]),) = run(model, encode(tokenizer, NEW_TEXTS, [0] * 4))
    assert torch.equal(found[True].phrase_ends, found[False].phrase_ends)
    assert 1e-5 < (found[True].logits - found[False].logits).abs().max() < 0.05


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


def test_a_saved_model_holds_no_pickle(trained):
    assert {file.name for file in trained.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"),
        *("hsk_remote.py", "README.md", "results.json", "training.png"),
    }


@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json"])
def test_a_newer_format_is_refused(trained, tmp_path, name):
    file = shutil.copytree(trained, tmp_path / "model") / name
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"format_version": stored["format_version"] + 1}))
    with pytest.raises(ValueError, match="upgrade hsk-hf"):
        pipeline("text-classification", model=str(file.parent))


@pytest.mark.parametrize(
    "name", ["config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json"]
)
def test_a_damaged_model_gets_a_one_line_error(hsk, trained, tmp_path, name):
    file = shutil.copytree(trained, tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[:100])
    (line,) = hsk("predict", "비가 온다", "--model", file.parent, status=2).err.splitlines()
    assert str(file.parent) in line


def test_missing_weights_are_not_made_up(trained, tmp_path):
    file = shutil.copytree(trained, tmp_path / "model") / "model.safetensors"
    weights = {name: x.clone() for name, x in load_file(file).items() if name != "classifier.bias"}
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks classifier\.bias"):
        load(file.parent)


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/fixtures/format-*")), ids=lambda path: path.name
)
def test_models_of_released_formats_give_their_recorded_answers(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    texts = [row["text"] for row in expected]
    assert_same_predictions(pipeline("phrase-structure", model=str(folder))(texts), expected)
