"""The models in the package still have the scores that the docs give them.

HSK_DATA names the folder of reference data that docs/results.md describes.
"""

import json
import os
from pathlib import Path

import pytest

from hsk_hf import evaluate
from scripts.measures import opinions, structure
from scripts.runs import Place
from tests.helpers import ROOT

DATA = Path(os.environ.get("HSK_DATA", ""))
STORED = json.loads((ROOT / "docs" / "figures.json").read_bytes())["measure"]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("HSK_DATA" not in os.environ, reason="needs the reference data in HSK_DATA"),
]


def test_the_news_topic_model():
    macro_f1 = evaluate("news-topics", DATA / "ynat" / "test.tsv")["macro_f1"]
    assert macro_f1 == pytest.approx(STORED["ynat-exported-1"]["package_macro_f1"], abs=1e-3)


@pytest.mark.parametrize("name", ["sentiment", "aspects"])
def test_the_sentiment_model_and_its_opinions(name, tmp_path):
    figures = getattr(opinions, name)(name, 1, Place(DATA, tmp_path))
    assert figures == pytest.approx(STORED[f"{name}-1"], abs=5e-3)


def test_the_parser(tmp_path):
    found = structure.parser("parser", 1, Place(DATA, tmp_path))
    assert found == pytest.approx(STORED["parser-1"], abs=2e-3)
