"""Real Kiwi in Kkma's place."""

import pytest
import regex
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import pipeline

from hsk_hf import HSKTokenizer, HSKTrainer, InputError, train
from hsk_hf.inference import predict
from hsk_hf.loading import load
from hsk_hf.text import analyzers, kkma
from hsk_hf.text.analysis import analyze
from hsk_hf.text.tags import TAGS, tag_id
from tests.helpers import NEW_LABELS, NEW_TEXTS, SAMPLE, TEXTS, tiny_model


@pytest.fixture(scope="module", autouse=True)
def without_kkma():
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(kkma, "tag")
        patch.delattr(kkma, "start")
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kiwi")
    train(SAMPLE, folder, analyzer="kiwi", max_steps=30)
    return folder


def test_a_model_remembers_kiwi(hsk, folder):
    assert [
        one["label"] for one in pipeline("text-classification", str(folder))(NEW_TEXTS)
    ] == NEW_LABELS
    assert hsk("predict", NEW_TEXTS[0], "--model", folder).out.startswith(NEW_LABELS[0])


@pytest.mark.parametrize("prior", ["rules", "treebank"])
def test_the_priors_understand_kiwis_tags(folder, prior):
    tokenizer = load(folder)[1]
    model = tiny_model(tokenizer, prior=prior, analyzer="kiwi")
    (found,) = predict(model, tokenizer, ["동생은 어제 친구의 선물을 받았다."])
    assert [p["text"] for p in found["phrases"]] == ["동생은", "어제", "친구의 선물을 받았다."]


def test_every_tag_of_kiwi_has_one_of_ours():
    texts = [*TEXTS, "도와 줘서 고마워😀 (1) a@b.kr #태그 漢字 했엌ㅋㅋ 그러나 철수야"]
    tags = {m.tag for found in analyze(texts, "kiwi") for e in found for m in e.morphemes}
    assert {"VV-I", "W_EMAIL", "ETM"} <= tags
    assert [tag for tag in tags if TAGS[tag_id(tag)] == "UN"] == []


def test_a_contraction_keeps_its_morphemes_and_its_place():
    ((_, (word, morphemes)),) = analyze(["일을 했다"], "kiwi")
    assert word.starts[0] == 3
    assert [(m.form, m.start, m.end) for m in morphemes] == [
        ("하", 0, 1),
        ("었", 0, 1),
        ("다", 1, 2),
    ]


@settings(max_examples=200)
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("가는했다ㅋa1#. 😀")))
def test_offsets_are_ordered_and_cover_any_text(text):
    tokenizer = HSKTokenizer(pieces=["[PAD]", "[UNK]"], analyzer="kiwi")
    offsets = tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
    assert offsets == sorted(offsets)
    covered = {at for start, end in offsets for at in range(start, end)}
    visible = regex.finditer(r"[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]", text)
    assert covered >= {match.start() for match in visible}


def test_a_fork_after_use_works(folder):
    tokenizer = load(folder)[1]
    expected = tokenizer(TEXTS[:4])["input_ids"]
    mapped = Dataset.from_dict({"text": TEXTS[:4]}).map(
        lambda row: tokenizer(row["text"]), num_proc=2
    )
    assert list(mapped["input_ids"]) == expected


def test_a_missing_kiwi_is_named(hsk, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(analyzers, "find_spec", lambda name: None)
    assert "pip install 'kiwipiepy" in hsk("predict", "비", "--model", folder, status=2).err
    command = ("train", SAMPLE, "--out", tmp_path, "--analyzer", "kiwi")
    assert "pip install 'kiwipiepy" in hsk(*command, status=2).err


def test_analysers_cannot_be_mixed(folder, tmp_path):
    with pytest.raises(InputError, match="uses kiwi, not kkma"):
        train(SAMPLE, tmp_path, from_model=folder, analyzer="kkma")
    tokenizer = load(folder)[1]
    with pytest.raises(InputError, match="the tokenizer uses kiwi"):
        HSKTrainer(tiny_model(tokenizer), processing_class=tokenizer)
