"""What is saved, and that whatever a release saved still opens."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import pipeline

from hsk_hf import HSKForSequenceClassification, InputError, train
from hsk_hf.inference import predict
from hsk_hf.saving.loading import BASE, PARSER, load
from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.training.classifier.presets import PRESETS
from tests.helpers import NEW_LABELS, NEW_TEXTS, ROOT, SAMPLE, assert_same_predictions

FIXTURES = ROOT / "tests" / "fixtures"


def test_a_saved_model_holds_no_pickle(trained):
    assert {file.name for file in trained.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"),
        *("hsk_remote.py", "README.md", "results.json", "training.png", "_hsk.json"),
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


def expected_of(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    return [row["text"] for row in expected], expected


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_models_of_released_formats_give_their_recorded_answers(name, tmp_path):
    texts, expected = expected_of(FIXTURES / name)
    classify = pipeline("phrase-structure", model=str(FIXTURES / name))
    assert_same_predictions(found := classify(texts), expected)
    assert name == "format-1" or [x["evidence"] for x in found] == [x["evidence"] for x in expected]
    classify.save_pretrained(tmp_path)
    assert_same_predictions(list(predict(*load(tmp_path), texts)), expected)


def test_a_parser_and_a_base_of_format_2_open(tmp_path):
    texts, expected = expected_of(FIXTURES / "format-2-parser")
    found = pipeline("sentence-structure", model=str(FIXTURES / "format-2-parser"))(texts)
    for ours, theirs in zip(found, expected, strict=True):
        assert [one["words"] for one in ours["sentences"]] == [
            x["words"] for x in theirs["sentences"]
        ]
    inside = load(FIXTURES / "format-2")[0].hsk.embeddings.base
    torch.testing.assert_close(
        BASE.load(FIXTURES / "format-2-base").state_dict(), inside.state_dict()
    )


def test_a_run_that_format_1_began_ends_with_the_network_that_it_would_have(tmp_path, monkeypatch):
    """That release's `small` preset, narrowed, was stopped at step 8 of 12, in the second phase."""
    narrow = {"hidden_size": 16, "embedding_size": 8, "intermediate_size": 8, "policy_size": 8}
    for name, value in (narrow | {"syllable_buckets": 16}).items():
        monkeypatch.setitem(PRESETS["small"].config, name, value)
    folder = shutil.copytree(FIXTURES / "format-1-run", tmp_path / "run")
    monkeypatch.chdir(tmp_path)  # The checkpoint names its best one by the path that it was given.
    train(SAMPLE, "run", prior="rules", max_steps=12, save_steps=4, resume=True)
    weights, expected = (
        load_file(folder / name) for name in ("model.safetensors", "expected.safetensors")
    )
    torch.testing.assert_close(
        {name: weights[name] for name in expected}, expected, atol=2e-4, rtol=0
    )


def test_a_format_1_model_can_be_trained_further(tmp_path):
    train(SAMPLE, tmp_path, from_model=FIXTURES / "format-1", max_steps=4)
    assert [one["label"] for one in predict(*load(tmp_path), NEW_TEXTS)] == NEW_LABELS


@pytest.mark.parametrize("shipped", [True, False])
def test_the_quick_way_skips_transformers_and_gives_the_same_answers(trained, shipped):
    folder = SHIPPED_MODEL if shipped else trained
    model, encoder = load(folder)
    assert not isinstance(model, HSKForSequenceClassification)
    assert list(predict(model, encoder, NEW_TEXTS)) == list(predict(*load(folder), NEW_TEXTS))


def test_the_shipped_model_is_saved_whole(tmp_path):
    model, _ = load(None)
    model.save_pretrained(tmp_path)
    assert set(load_file(tmp_path / "model.safetensors")) == set(model.state_dict())
    assert not json.loads((tmp_path / "config.json").read_bytes())["borrows"]


@pytest.mark.parametrize("part", [BASE, PARSER], ids=["base", "parser"])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_damaged_part_is_named(tmp_path, part, name):
    file = shutil.copytree(FIXTURES / f"format-2-{part.noun}", tmp_path / "part") / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match=f"cannot load the {part.noun}"):
        part.load(file.parent)
