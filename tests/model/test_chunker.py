"""The chunker, which stands in a classifier for the parser that it was distilled from."""

import pytest

from hsk_hf import HSKForSequenceClassification, model_path
from hsk_hf.errors import InputError
from hsk_hf.evaluation import evaluate_phrases
from hsk_hf.inference import classify, parse
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.saving.loading import PARSER, load
from tests.helpers import SAMPLE, TEXTS, TINY, train_quickly


def typed_phrases(documents):
    return {(row, x.start, x.end, x.type) for row, d in enumerate(documents) for x in d.phrases}


def test_by_default_a_model_holds_no_parser_and_cuts_nearly_as_it_does(trained):
    model, tokenizer = load(trained)
    assert not any("parser" in name for name in model.state_dict())
    ours = typed_phrases(classify(model, tokenizer, TEXTS))
    theirs = typed_phrases(parse(PARSER.load(), TEXTS, morphemes=False))
    assert 2 * len(ours & theirs) / (len(ours) + len(theirs)) > 0.9


def test_it_never_cuts_inside_a_predicate(trained):
    model, tokenizer = load(trained)
    model.hsk.prior.output.bias[0] += 100  # Every other gap is now a cut.
    (document,) = classify(model, tokenizer, ["오늘은 비가 오지 않는다"])
    assert [phrase.text for phrase in document.phrases] == ["오늘은", "비가", "오지 않는다"]


@pytest.mark.parametrize(
    ("base", "asked", "given"),
    [
        ("base", {}, "chunker"),
        ("base", {"prior": "parser"}, "parser"),
        (TINY["base"], {}, "parser"),
    ],
)
def test_only_the_packages_base_brings_the_chunker_and_its_8_bits(base, asked, given):
    folder = model_path(base) if base == "base" else base
    config = HSKForSequenceClassification.from_pretrained(folder, **asked).config
    assert (config.prior, bool(config.input_ranges)) == (given, given == "chunker")


def test_to_ask_for_it_on_another_base_is_refused(tmp_path):
    with pytest.raises(InputError, match="use --prior parser"):
        train_quickly(SAMPLE, tmp_path, prior="chunker")


def test_a_scheme_is_scored_by_the_packages_parser(trained):
    gold = [GoldSentence.from_phrases(["오늘은", "비가 온다"])]
    assert evaluate_phrases(str(trained), gold, "ud") == evaluate_phrases("parser", gold, "ud")
