"""A damaged model is refused on every route, with or without digests."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import pipeline

from hsk_hf import HSKForSequenceClassification, HSKTokenizer, InputError
from hsk_hf.saving.loading import BASE, PARSER, load
from tests.helpers import (
    FIXTURES,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    from_pretrained,
    predict,
    train_quickly,
)

FILES = ["config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    train_quickly(SAMPLE, folder := tmp_path_factory.mktemp("recorded"))
    return folder


@pytest.fixture
def new(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "new")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURES / "format-2", tmp_path / "old")


@pytest.fixture(params=["new", "old"])
def either(request):
    return request.getfixturevalue(request.param)


def assert_refused(folder, message):
    with pytest.raises(InputError, match=message):
        load(folder)
    with pytest.raises(ValueError, match=message):  # `pipeline` quotes our error in its own.
        pipeline("text-classification", str(folder))


def edit(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | settings))


def change_weights(folder, change):
    weights = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    change(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("harm", ["cut", "deleted"])
def test_a_file_that_is_cut_or_missing_gets_one_line(hsk, either, name, harm):
    file = either / name
    file.write_bytes(file.read_bytes()[:100]) if harm == "cut" else file.unlink()
    (line,) = hsk("predict", "비가 온다", "--model", either, status=2).err.splitlines()
    assert str(either) in line


def test_a_tokenizer_without_its_config_does_not_load(either):
    (either / "tokenizer_config.json").unlink()
    assert_refused(either, r"lacks tokenizer_config\.json")


def test_one_changed_bit_in_the_weights_is_found(new):
    content = bytearray((new / "model.safetensors").read_bytes())
    content[len(content) // 2 & -4] ^= 1
    (new / "model.safetensors").write_bytes(content)
    assert_refused(new, r"model\.safetensors is damaged")


def test_two_swapped_pieces_are_found_but_other_line_breaks_are_no_damage(new):
    lines = (new / "vocab.txt").read_bytes().splitlines()
    (new / "vocab.txt").write_bytes(b"".join(line + b"\r\n" for line in lines))
    load(new)
    lines[5], lines[6] = lines[6], lines[5]
    (new / "vocab.txt").write_bytes(b"".join(line + b"\n" for line in lines))
    assert_refused(new, r"vocab\.txt is damaged")


def test_another_models_tokenizer_of_the_same_size_is_refused(new):
    first, second, *rest = load(new)[1].pieces
    HSKTokenizer(pieces=[first, second, *reversed(rest)]).save_pretrained(new)
    assert_refused(new, r"vocab\.txt is damaged")


@pytest.mark.parametrize(
    ("name", "change"),
    [("config.json", {"unspaced_share": 0.1}), ("tokenizer_config.json", {"granularity": "jamo"})],
)
def test_a_changed_setting_is_refused_until_the_digests_are_deleted(new, name, change):
    edit(new / name, **change)
    assert_refused(new, f'delete "digests" from {name}')
    edit(new / name, digests=None)
    load(new)


def test_a_config_without_attention_heads_is_refused(old):
    edit(old / "config.json", num_attention_heads=0)
    assert_refused(old, "multiple of num_attention_heads")


def test_labels_may_be_renamed_by_hand(new):
    edit(new / "config.json", id2label=dict(enumerate("abcd")))
    assert load(new)[0].config.labels == from_pretrained(new)[0].config.labels == list("abcd")


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9, 0.99])
def test_weights_that_end_in_zeros_are_refused_without_digests_too(old, kept):
    content = (old / "model.safetensors").read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    size = header + int(kept * (len(content) - header))
    (old / "model.safetensors").write_bytes(content[:size].ljust(len(content), b"\0"))
    assert_refused(old, "partly zeros")


def test_a_weight_that_is_no_number_is_refused_even_if_it_was_saved_so(old, tmp_path):
    model, tokenizer = from_pretrained(old)
    model.classifier.weight.data[0, 0] = torch.nan
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "saved")
    change_weights(old, lambda weights: weights["probe.weight"][0].fill_(torch.inf))
    for folder in (tmp_path / "saved", old):
        assert_refused(folder, "not a number")


def test_missing_weights_are_not_made_up(either):
    change_weights(either, lambda weights: weights.pop("classifier.bias"))
    with pytest.raises(InputError, match=r"lacks classifier\.bias"):
        load(either)


def test_a_model_that_is_changed_and_saved_in_shards_gets_new_digests(new):
    model = HSKForSequenceClassification.from_pretrained(new)
    model.logit_bias[0] += 100
    (new / "model.safetensors").unlink()
    model.save_pretrained(new, max_shard_size="1MB")
    assert {one["label"] for one in predict(*load(new), NEW_TEXTS)} == {model.config.labels[0]}
    shard = max(new.glob("model-*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    assert_refused(new, f"{shard.name} is damaged")


def test_a_tokenizer_that_an_earlier_model_left_in_the_folder_is_not_used(either):
    expected = list(predict(*load(either), TEXTS[:2]))
    (either / "encoder_tokenizer.json").write_text("{}")
    for loaded in (load(either), from_pretrained(either)):
        assert list(predict(*loaded, TEXTS[:2])) == expected


@pytest.mark.parametrize("part", [BASE, PARSER], ids=["base", "parser"])
@pytest.mark.parametrize("name", FILES[:2])
def test_a_damaged_part_is_named(tmp_path, part, name):
    file = shutil.copytree(FIXTURES / f"format-2-{part.noun}", tmp_path / "part") / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match=f"cannot load the {part.noun}"):
        part.load(file.parent)


@pytest.mark.parametrize("part", [BASE, PARSER], ids=["base", "parser"])
def test_a_part_records_its_digests(tmp_path, part):
    part.save(part.load(FIXTURES / f"format-2-{part.noun}"), tmp_path)
    part.load(tmp_path)
    change_weights(tmp_path, lambda weights: weights[min(weights)].mul_(2))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        part.load(tmp_path)
