"""The traced graphs compute what the model does, for models of every kind and format."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from hsk_hf.export.folder import export_onnx
from hsk_hf.export.graphs import graph_input
from hsk_hf.export.operators import stand_ins
from hsk_hf.export.predictor import Predictor
from hsk_hf.export.tracing import Traced, tracing
from hsk_hf.inference import classify
from hsk_hf.model.batches import collate
from hsk_hf.model.quantization import set_input_ranges
from hsk_hf.saving.loading import load
from tests.helpers import FIXTURES, SAMPLE, TEXTS, assert_same_predictions, predict, train_quickly
from tests.training.test_bases import save_encoder

WORDS = " ".join(TEXTS).split()
# On both sides of a passage's, a sentence's and a window's limits, with stops and without.
LENGTHS = (1, 2, 3, 9, 20, 33, 45, 70, 81, 128, 129, 200)
MIXED = [
    *("", "ꙮ", "비가 오지 않았다. 눈도 안 왔고, 바람만 분다"),
    *(" ".join(WORDS[length : 2 * length]) for length in LENGTHS),
    *(" ".join(word[0] for word in WORDS[:length]) for length in LENGTHS),
]
FORMATS = ["1", "2", "3", "3-multi-label", "3-paper", "3-regression", "3-scratch", "4"]


def assert_exports_exactly(saved, folder):
    model, tokenizer = load(saved)
    set_input_ranges(model.hsk, None)  # Or the package would round to 8 bits.
    stands_alone = export_onnx(saved, folder, evidence=True, exact=tokenizer.is_raw).stands_alone
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    rows = [row for chunk in tokenizer.encode_chunks(MIXED) for row in chunk]
    for batch in (rows * 2, rows[:1], rows[1:2]):
        inputs = {name: column.long() for name, column in collate(batch).items()}
        arrays = {name: column.numpy() for name, column in inputs.items()}
        logits, ends, importance, evidence = session.run(None, arrays)
        with torch.no_grad():
            expected = model(**inputs, output_evidence=True)
        np.testing.assert_array_equal(ends, expected["phrase_ends"])
        np.testing.assert_allclose(logits, expected["logits"], atol=1e-4)
        np.testing.assert_allclose(importance, expected["importance"], atol=1e-3)
        assert (evidence != expected["evidence"].numpy()).mean() < 0.002  # Words may all but tie.
    if stands_alone:
        one_by_one = list(map(Predictor(folder), MIXED))
        assert_same_predictions(one_by_one, list(predict(model, tokenizer, MIXED)))


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_model_of_each_format_gives_its_own_answers(name, tmp_path):
    assert_exports_exactly(FIXTURES / f"format-{name}", tmp_path)


@pytest.mark.slow
def test_a_model_trained_with_the_defaults_gives_its_own_answers(trained, tmp_path):
    assert_exports_exactly(trained, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "frozen"), [("bert", True), ("roberta", False)])
def test_a_model_on_a_hugging_face_encoder_gives_its_own_answers(kind, frozen, tmp_path):
    base = save_encoder(tmp_path / "base", kind)
    train_quickly(SAMPLE, tmp_path / "model", base=base, freeze_encoder=frozen)
    assert_exports_exactly(tmp_path / "model", tmp_path / "exported")


@pytest.mark.parametrize(
    "code",
    [bool, len, lambda x: x if x.shape[0] > 1 else -x, lambda x: range(x.max().item())],
    ids=["value", "length", "branch", "loop"],
)
def test_code_that_would_fit_only_the_traced_batches_is_refused(code):
    examples = [torch.tensor([3]), torch.tensor([1, 2])]
    with pytest.raises(TypeError, match="depends on the batch"):
        code(Traced(examples, graph_input("x", onnx.TensorProto.INT64, ["n"])))


def test_another_thread_gets_its_usual_answers_while_one_traces():
    model, tokenizer = load(FIXTURES / "format-4")

    def answers():
        return list(classify(model, tokenizer, MIXED[:6]))

    with tracing(stand_ins(is_short=True)), ThreadPoolExecutor(1) as pool:
        meanwhile = pool.submit(answers).result()
    assert meanwhile == answers()
