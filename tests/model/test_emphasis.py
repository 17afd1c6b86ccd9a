"""What counts for more in a text: a long phrase, and the opening of a long document."""

import pytest
import torch

from hsk_hf.model.heads import TextVectors, ngrams
from tests.helpers import TEXTS, tiny_model

DOCUMENT = " ".join(TEXTS[:60])


def read(tokenizer, texts, **settings):
    """With pooling that has learned nothing."""
    model = tiny_model(tokenizer, **settings).eval()
    model.hsk.hierarchy.phrase_pooling.score.weight.data.zero_()
    tokens = model.hsk.embed(model.hsk.pack(**tokenizer(texts, padding=True, return_tensors="pt")))
    return model.score(tokens, model.hsk.cut(tokens))


@pytest.mark.parametrize("weighs_length", [False, True])
def test_a_phrase_weighs_by_its_tokens_only_on_request(tokenizer, weighs_length):
    phrases = read(tokenizer, [TEXTS[0] + " 비"], weighs_length=weighs_length).phrases
    sizes = phrases.tokens.sizes
    assert sizes.min() < sizes.max()
    torch.testing.assert_close(
        phrases.weights[:, 0], sizes**weighs_length / (sizes**weighs_length).sum()
    )


def phrase_weights(state):
    return state.phrases.weights[:, 0]


def ngram_weights(state):
    return ngrams(state.tokens.batch).emphasis


def eojeol_weights(state):
    layout = state.tokens.layout
    return TextVectors([torch.ones(layout.eojeols.count, 1)], layout).eojeols(slice(None))[:, 0]


@pytest.mark.parametrize("weights_of", [phrase_weights, ngram_weights, eojeol_weights])
def test_without_a_boost_all_words_count_alike(tokenizer, weights_of):
    weights = weights_of(read(tokenizer, [DOCUMENT], lead_boost=None))
    torch.testing.assert_close(weights, weights[:1].expand_as(weights))


@pytest.mark.parametrize(
    ("weights_of", "usual"), [(phrase_weights, 1), (ngram_weights, 2), (eojeol_weights, 2)]
)
@pytest.mark.parametrize("boost", [0, 2])
def test_the_opening_counts_more_in_a_long_text_only(tokenizer, weights_of, usual, boost):
    long = weights_of(read(tokenizer, [DOCUMENT], lead_boost=boost))
    assert (long[0] / long[-1]).item() == pytest.approx(usual + boost, abs=0.03)
    short = weights_of(read(tokenizer, TEXTS[:1]))
    beside = weights_of(read(tokenizer, [TEXTS[0], DOCUMENT], lead_boost=boost))
    torch.testing.assert_close(beside[: len(short)], short)
