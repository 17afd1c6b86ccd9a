"""What is saved, and that whatever a release saved still opens."""

import hashlib
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

from hsk_hf import (
    HSKForSequenceClassification,
    HSKTokenizer,
    HSKTrainingArguments,
    InputError,
    train,
)
from hsk_hf.config import FORMAT_VERSION, ModelConfig
from hsk_hf.inference import classify
from hsk_hf.options import TrainOptions
from hsk_hf.saving.legacy_base import base_of_format_2
from hsk_hf.saving.legacy_runs import defaults_of
from hsk_hf.saving.loading import BASE, load
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.training.inputs import read
from hsk_hf.training.settings import PRESETS
from tests.helpers import (
    FIXTURES,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    assert_same_predictions,
    from_pretrained,
    predict,
    table,
)


def test_a_saved_model_holds_no_pickle(trained):
    assert {file.name for file in trained.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"),
        *("hsk_remote.py", "README.md", "results.json", "training.png", "_hsk.json"),
    }


@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json"])
def test_a_newer_format_is_refused(tmp_path, name):
    file = shutil.copytree(FIXTURES / "format-2", tmp_path / "model") / name
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="upgrade hsk-hf"):
        pipeline("text-classification", model=str(file.parent))
    with pytest.raises(InputError, match="upgrade hsk-hf"):
        load(file.parent)


def expected_of(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    return [row["text"] for row in expected], expected


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-digests", "format-3"])
def test_models_of_released_formats_give_their_recorded_answers(name, tmp_path):
    texts, expected = expected_of(FIXTURES / name)
    answer = pipeline("phrase-structure", model=str(FIXTURES / name))
    assert_same_predictions(found := answer(texts), expected)
    assert name == "format-1" or [x["evidence"] for x in found] == [x["evidence"] for x in expected]
    answer.save_pretrained(tmp_path)
    for folder in (FIXTURES / name, tmp_path):
        assert_same_predictions(list(predict(*load(folder), texts)), expected)


def typed_phrases(parse):
    return [(x["text"], x["type"]) for one in parse["sentences"] for x in one["phrases"]]


def test_a_parser_and_a_base_of_format_2_open(tmp_path):
    texts, expected = expected_of(FIXTURES / "format-2-parser")
    # That release gave a morpheme its Southern spelling. Output now keeps the writer's.
    for word in (x for row in expected for one in row["sentences"] for x in one["words"]):
        if word["text"] == "래일은":
            word["morphemes"][0]["form"] = "래일"
    found = pipeline("sentence-structure", model=str(FIXTURES / "format-2-parser"))(texts)
    for ours, theirs in zip(found, expected, strict=True):
        for word in (x for one in ours["sentences"] for x in one["words"]):  # The later keys.
            del word["upos"]
            word.pop("southern", None)
            for morpheme in word["morphemes"]:
                del morpheme["sejong"]
        assert [one["words"] for one in ours["sentences"]] == [
            x["words"] for x in theirs["sentences"]
        ]
        assert typed_phrases(ours) == typed_phrases(theirs)
    inside = load(FIXTURES / "format-2")[0].hsk.embeddings.base
    torch.testing.assert_close(
        BASE.load(FIXTURES / "format-2-base").state_dict(), inside.state_dict()
    )


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_run_ends_with_the_network_that_it_would_have(tmp_path, monkeypatch, version):
    """Each release's `small` preset, narrowed, was stopped in the second phase."""
    narrow = {"hidden_size": 16, "embedding_size": 8, "intermediate_size": 8, "policy_size": 8}
    for name, value in (narrow | {"syllable_buckets": 16}).items():
        monkeypatch.setitem(PRESETS["small"].config, name, value)
    folder = shutil.copytree(FIXTURES / f"format-{version}-run", tmp_path / "run")
    shutil.copytree(FIXTURES / "format-2-base", tmp_path / "base")
    monkeypatch.chdir(tmp_path)  # A run records the paths that it was given.
    data, options = SAMPLE, {"save_steps": 4}
    if version == 2:  # Its vocabulary holds 리사이틀 as that release spelled it.
        more = ["리사이틀 표를 샀다.", "리사이틀 날에 비가 왔다."]
        data, options = (
            table(TEXTS + more, [*LABELS, "경제", "날씨"]),
            {"save_steps": 5, "base": "base"},
        )
    train(data, "run", prior="rules", max_steps=12, resume=True, **options)
    weights, expected = (
        load_file(folder / name) for name in ("model.safetensors", "expected.safetensors")
    )
    torch.testing.assert_close(
        {name: weights[name] for name in expected}, expected, atol=2e-4, rtol=0
    )


@pytest.mark.parametrize("recorded", [{}, {"base": "None"}], ids=["format 1", "format 2"])
def test_a_released_run_of_the_paper_preset_keeps_its_settings(recorded):
    preset = read(SAMPLE, TrainOptions(preset="paper"), defaults_of(recorded)).preset
    config, args = ModelConfig(**preset.config), HSKTrainingArguments(**preset.arguments)
    assert (preset.epochs, config.dropout, config.token_dropout) == (6, 0.3, 0)
    assert (args.learning_rate, args.layer_damping, args.length_weight) == (0.005, 1, 0.3)
    assert not (config.weighs_length or args.label_smoothing_factor)


def test_a_parser_of_format_3_gives_its_recorded_trees():
    texts, expected = expected_of(FIXTURES / "format-3-parser")
    found = pipeline("sentence-structure", model=str(FIXTURES / "format-3-parser"))(texts)
    assert [[word["head"] for word in row["sentences"][0]["words"]] for row in found] == [
        row["heads"] for row in expected
    ]


def test_a_pretraining_run_of_format_2_gets_the_rows_and_layers_that_it_began_with():
    today = BASE.load()
    old = base_of_format_2(today)
    assert old.shape == {
        "rows": 170_000,
        "views": {"floret": 256, "own": 128},
        "width": 128,
        "layers": 3,
    }
    assert hashlib.sha256(old.table.keys.numpy().tobytes()).hexdigest()[:12] == "060d7d8c42cd"
    rows = torch.searchsorted(old.table.keys, today.table.keys)
    torch.testing.assert_close(old.table.view("own").codes[rows], today.table.view("own").codes)


def test_a_saved_model_keeps_its_spelling_rule_and_a_new_one_has_todays(loaded, tmp_path):
    def letters(tokenizer):
        return "".join(chr(x) for row in tokenizer("리사이틀")["char_ids"] for x in row if x)

    _, old = from_pretrained(FIXTURES / "format-2")
    old.save_pretrained(tmp_path)
    assert letters(old) == letters(HSKTokenizer.from_pretrained(tmp_path)) == "이사이틀"
    assert letters(loaded[1]) == letters(HSKTokenizer.from_pretrained(SHIPPED_MODEL)) == "리사이틀"
    (found,) = classify(*load(FIXTURES / "format-2"), ["리사이틀"])
    assert found.analysis[0].word.text == "이사이틀"


@pytest.mark.slow
def test_a_format_1_model_can_be_trained_further(tmp_path):
    train(SAMPLE, tmp_path, from_model=FIXTURES / "format-1", max_steps=4)
    assert [one["label"] for one in predict(*load(tmp_path), NEW_TEXTS)] == NEW_LABELS


@pytest.mark.parametrize("shipped", [True, False])
def test_the_plain_model_gives_the_answers_of_the_one_for_transformers(trained, shipped):
    folder = SHIPPED_MODEL if shipped else trained
    model, encoder = load(folder)
    assert not isinstance(model, HSKForSequenceClassification)
    plain, wrapped = (
        list(predict(*x, NEW_TEXTS)) for x in [(model, encoder), from_pretrained(folder)]
    )
    assert_same_predictions(plain, wrapped)  # Mapped and copied weights round differently.
    assert [x["evidence"] for x in plain] == [x["evidence"] for x in wrapped]


def test_the_shipped_model_is_saved_whole(tmp_path):
    model, _ = from_pretrained(SHIPPED_MODEL)
    model.save_pretrained(tmp_path)
    assert set(load_file(tmp_path / "model.safetensors")) == set(model.state_dict())
    assert not json.loads((tmp_path / "config.json").read_bytes())["borrows"]
