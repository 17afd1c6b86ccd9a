"""The models in the package still have the scores that the docs give them.

HSK_DATA names the folder of reference data that docs/results.md describes.
"""

import json
import os
from pathlib import Path

import pytest

from hsk_hf import evaluate
from scripts.measures import structure
from scripts.runs import Place
from tests.helpers import ROOT

DATA = Path(os.environ.get("HSK_DATA", ""))
STORED = json.loads((ROOT / "docs" / "figures.json").read_bytes())["measure"]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("HSK_DATA" not in os.environ, reason="needs the reference data in HSK_DATA"),
]


@pytest.mark.parametrize(("model", "data_set"), [("news-topics", "ynat"), ("sentiment", "nsmc")])
def test_a_classifier(model, data_set):
    found = evaluate(model, DATA / data_set / "test.tsv")["macro_f1"]
    assert found == pytest.approx(STORED[f"{data_set}-exported-1"]["package_macro_f1"], abs=1e-3)


def test_the_parser(tmp_path):
    found = structure.parser("parser", 1, Place(DATA, tmp_path))
    assert found == pytest.approx(STORED["parser-1"], abs=2e-3)
