import re

import pytest
from hypothesis import given, settings
from transformers import AutoTokenizer, pipeline

from hsk_hf import HSKTokenizer, InputError, train
from hsk_hf.text import analyzers
from hsk_hf.text.words import JAMO_LETTERS
from tests.helpers import (
    ANY_TEXT,
    LABELS,
    NEW_TEXTS,
    SAMPLE,
    TEXTS,
    assert_offsets_cover,
    narrow,
    predict,
    table,
    tiny_model,
)

TEXT = "눈이 왔다"
# The tokens of TEXT, and the part of it that each one covers.
EXPECTED = {
    "jamo": ("ㄴ ㅜ ㄴ ㅇ ㅣ ㅇ ㅘ ㅆ ㄷ ㅏ", "눈 눈 눈 이 이 왔 왔 왔 다 다"),
    "syllable": ("눈 이 왔 다", "눈 이 왔 다"),
    "morpheme": ("눈 이 오 았 다", "눈 이 왔 왔 다"),
    "eojeol": ("눈이 왔다", "눈이 왔다"),
}
each = pytest.mark.parametrize("granularity", EXPECTED)


@each
def test_tokens_and_offsets_survive_saving(granularity, tmp_path):
    HSKTokenizer.train([TEXT] * 2, granularity=granularity).save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    offsets = tokenizer(TEXT, return_offsets_mapping=True)["offset_mapping"]
    tokens = " ".join(tokenizer.tokenize(TEXT)).translate(JAMO_LETTERS)
    assert (tokens, " ".join(TEXT[start:end] for start, end in offsets)) == EXPECTED[granularity]


@each
@settings(max_examples=50)
@given(text=ANY_TEXT)
def test_offsets_are_ordered_and_cover_any_text(granularity, text):
    assert_offsets_cover(HSKTokenizer(pieces=["[PAD]", "[UNK]"], granularity=granularity), text)


@each
@pytest.mark.parametrize("prior", ["rules", "treebank"])
def test_a_prior_cuts_as_it_does_subwords(tokenizer, granularity, prior):
    def phrases(tokenizer):
        found = predict(tiny_model(tokenizer, prior=prior), tokenizer, NEW_TEXTS)
        return [[phrase["text"] for phrase in one["phrases"]] for one in found]

    assert phrases(HSKTokenizer.train(NEW_TEXTS, granularity=granularity)) == phrases(tokenizer)


@pytest.mark.slow
@each
def test_a_model_learns_from_its_tokens_and_keeps_them(granularity, tmp_path, monkeypatch):
    """Without a base, linear heads or embeddings of letters, only the tokens tell the label."""
    narrow(monkeypatch, "small", syllable_buckets=0, dropout=0, token_dropout=0, adversarial_norm=0)
    rows = table(TEXTS[:16] * 2, LABELS[:16] * 2)
    options = {"base": "none", "prior": "rules", "no_lexicon": True, "learning_rate": 0.01}
    train(rows, tmp_path / "first", granularity=granularity, max_steps=50, eval=rows, **options)
    classify = pipeline("phrase-structure", str(tmp_path / "first"))
    assert classify.tokenizer.granularity == granularity
    assert [one["label"] for one in classify(TEXTS[:16])] == LABELS[:16]
    with pytest.raises(InputError, match=f"uses {granularity}, not subword"):
        train(SAMPLE, tmp_path / "second", from_model=tmp_path / "first", granularity="subword")


def test_a_users_pad_is_not_padding():
    tokenizer = HSKTokenizer.train(["[PAD] [UNK] 비"] * 2, granularity="eojeol")
    assert tokenizer.tokenize("[PAD] 비 눈") == ["[UNK]", "비", "[UNK]"]
    assert tokenizer.vocab_size == 3


def test_an_unknown_granularity_is_refused():
    with pytest.raises(InputError, match="'word', not one of jamo, syllable"):
        HSKTokenizer.train([TEXT], granularity="word")


@pytest.mark.slow
def test_hsk_tokenize_shows_them_side_by_side(hsk, monkeypatch):
    monkeypatch.setattr(analyzers, "find_spec", lambda name: None if name == "mecab" else name)
    printed = hsk("tokenize", "책을\x1b 썼다")
    rows = [re.split(r"  +", line) for line in printed.out.splitlines()]
    assert rows[0] == ["kkma", "hannanum", "komoran", "kiwi"]
    assert rows[1] == ["책/NNG 을/JKO", "책/ncn 을/jco", "책/NNG 을/JKO", "책/NNG 을/JKO"]
    assert rows[4] == ["jamo", "syllable", "subword", "morpheme", "eojeol"]
    assert rows[5] == ["ㅊ ㅐ ㄱ ㅇ ㅡ ㄹ", "책 을", "책 ##을", "책 을", "책을"]
    assert "pip install 'python-mecab-ko" in printed.err
