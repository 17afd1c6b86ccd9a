"""The exported graph, under onnxruntime."""

import numpy as np
import onnxruntime
import pytest
import torch
from transformers import AutoConfig, AutoTokenizer

from hsk_hf.cli import main
from hsk_hf.persistence.loading import load
from tests.helpers import CLASSES, NEW_TEXTS, TEXTS

LONG = " ".join(TEXTS)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    assert main(["export", "--model", str(trained), "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize(
    "texts",
    [["비"], [""], ["ꙮ"], NEW_TEXTS[:1], [LONG], ["", "비", LONG, *NEW_TEXTS], TEXTS * 10],
    ids=["one token", "empty", "unknown", "sentence", "windows", "mixed", "many"],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_graph_gives_the_models_answers(trained, exported, texts, side):
    inputs = AutoTokenizer.from_pretrained(exported)(
        texts, padding=True, padding_side=side, return_tensors="np"
    )
    session = onnxruntime.InferenceSession(exported / "model.onnx")
    logits, ends, importance = session.run(None, dict(inputs))
    with torch.no_grad():
        expected = load(trained)[0](**inputs.convert_to_tensors("pt"))
    np.testing.assert_array_equal(ends, expected.phrase_ends)
    np.testing.assert_allclose(logits, expected.logits, atol=1e-4)
    np.testing.assert_allclose(importance, expected.importance, atol=1e-4)


def test_the_labels_go_along(exported):
    assert list(AutoConfig.from_pretrained(exported).id2label.values()) == CLASSES


def test_a_folder_in_use_is_left_alone(hsk, trained):
    assert "already exists" in hsk("export", "--out", trained, status=2).err
