"""The exported graph, under onnxruntime."""

import shlex
import shutil
from contextlib import chdir

import numpy as np
import onnxruntime
import pytest
import torch
from transformers import AutoConfig, AutoTokenizer

from hsk_hf.cli import main
from hsk_hf.saving.onnx.graph import to_onnx
from tests.examples import ONNX_FOLDER, examples
from tests.helpers import CLASSES, NEW_TEXTS, ROOT, TEXTS, tiny_model

pytestmark = pytest.mark.slow

LONG = " ".join(TEXTS)
COMMAND, PROGRAM = (
    code for _, code in examples(ROOT / "docs" / "python.md") if ONNX_FOLDER in code
)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    shutil.copytree(trained, folder / "runs" / "topics")
    with chdir(folder):
        assert main(shlex.split(COMMAND)[1:]) == 0
    return folder / ONNX_FOLDER


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported / "model.onnx")


@pytest.mark.parametrize(
    "texts",
    [["비"], [""], ["ꙮ"], NEW_TEXTS[:1], [LONG], ["", "비", LONG, *NEW_TEXTS], TEXTS * 10],
    ids=["one token", "empty", "unknown", "sentence", "windows", "mixed", "many"],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_graph_gives_the_models_answers(loaded, exported, session, texts, side):
    inputs = AutoTokenizer.from_pretrained(exported)(
        texts, padding=True, padding_side=side, return_tensors="np"
    )
    logits, ends, importance, evidence = session.run(None, dict(inputs))
    with torch.no_grad():
        expected = loaded[0](**inputs.convert_to_tensors("pt"), output_evidence=True)
    np.testing.assert_array_equal(ends, expected.phrase_ends)
    np.testing.assert_allclose(logits, expected.logits, atol=1e-4)
    np.testing.assert_allclose(importance, expected.importance, atol=1e-3)
    assert (evidence != expected.evidence.numpy()).mean() < 0.002  # Two words may all but tie.


def test_the_docs_program_runs_the_graph(exported):
    with chdir(exported.parents[1]):
        exec(PROGRAM, names := {})
    assert CLASSES[names["logits"].argmax()] == "날씨"


def test_the_labels_go_along(exported):
    assert list(AutoConfig.from_pretrained(exported).id2label.values()) == CLASSES


def test_the_card_credits_the_base_and_the_parser(exported):
    card = (exported / "README.md").read_text(encoding="utf-8")
    assert all(name in card for name in ("Wikipedia", "KLUE-DP", "licenses/by-sa/4.0"))


def test_a_folder_in_use_is_left_alone(hsk, trained):
    assert "already exists" in hsk("export", "--out", trained, status=2).err


def test_without_the_flag_there_are_three_outputs_and_a_rating_keeps_its_range(tokenizer):
    model = tiny_model(
        tokenizer, id2label={0: "value"}, label2id=None, value_range=[3.0, 4.0]
    ).eval()
    session = onnxruntime.InferenceSession(to_onnx(model).model_proto.SerializeToString())
    logits, _, _ = session.run(None, dict(tokenizer(NEW_TEXTS, padding=True, return_tensors="np")))
    assert logits.tolist() == [[3.0]] * 4
