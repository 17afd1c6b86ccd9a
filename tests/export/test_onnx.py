"""The exported folder, under onnxruntime."""

import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from filelock import FileLock
from transformers import AutoConfig, AutoTokenizer

from hsk_hf import HSKTokenizer
from hsk_hf.cli import main
from hsk_hf.export.predictor import Predictor
from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from tests.examples import ONNX_FOLDER, examples
from tests.helpers import (
    CLASSES,
    NEW_LABELS,
    NEW_TEXTS,
    ROOT,
    TEXTS,
    assert_same_predictions,
    python,
    run,
    tiny_model,
)

pytestmark = pytest.mark.slow

LONG = " ".join(TEXTS)
ODD = [
    "",
    " ",
    "ꙮ",
    "ＡＢＣ로동자\u200b는 \u1100\u1161지 않았다",
    "[PAD] ##가 😀",
    "가" * 350,
    "It rains",
]
MIXED = [*NEW_TEXTS, *ODD, LONG, *TEXTS[:40]]
COMMAND, LOADING, SPARK, SESSION = (
    code for _, code in examples(ROOT / "docs" / "export.md") if ONNX_FOLDER in code
)


@pytest.fixture(scope="module")
def exported(trained):
    """Once for all of pytest-xdist's workers, beside the trained model."""
    folder = trained.with_name("exporting")
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            shutil.copytree(trained, folder / "runs" / "topics")
            shutil.copytree(ROOT / "samples", folder / "samples")
            with chdir(folder):
                assert main(shlex.split(COMMAND)[1:]) == 0
    return folder / ONNX_FOLDER


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported / "model.onnx")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A new environment that holds the three libraries, and not even what they may pull in."""
    venv.create(home := tmp_path_factory.mktemp("bare"))
    (packages,) = home.glob("lib/*/site-packages")
    for name in ("numpy", "numpy.libs", "onnxruntime", "tokenizers"):
        (packages / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    return home / "bin" / "python"


def predicted(interpreter, folder, texts, *flags):
    lines = "".join(f"{text}\r\n" for text in texts)
    done = run(interpreter, "-E", folder / "predict.py", *flags, input=f"\ufeff{lines}", cwd=folder)
    return list(map(json.loads, done.stdout.split("\n")[:-1]))


def answers_of(folder, texts):
    return [one.to_dict() for one in classify(*load(folder), texts)]


def test_the_folder_answers_alone_nearly_as_the_package_does(trained, exported, bare_python):
    found, expected = predicted(bare_python, exported, MIXED), answers_of(trained, MIXED)
    assert [one["label"] for one in found[:4]] == NEW_LABELS
    for ours, theirs in zip(found, expected, strict=True):
        assert list(ours) == list(theirs) and ours["text"] == theirs["text"]
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=0.03)

    def share(part):
        return np.mean([part(a) == part(b) for a, b in zip(found, expected, strict=True)])

    assert share(lambda one: one["unsure"]) > 0.95 and share(lambda one: one["evidence"]) > 0.8
    assert share(lambda one: [(x["end"], x["type"]) for x in one["phrases"]]) > 0.9
    assert found[MIXED.index("It rains")]["unsure"] and not found[-1]["unsure"]


def test_labels_alone_are_those_of_the_whole_answers(exported, bare_python):
    found = predicted(bare_python, exported, MIXED, "--labels-only")
    keys = "text", "label", "score", "scores", "unsure", "unsure_reason"
    assert found == [{k: one[k] for k in keys if k in one} for one in Predictor(exported)(MIXED)]
    graph = onnxruntime.InferenceSession(exported / "labels.onnx")
    assert [output.name for output in graph.get_outputs()] == ["logits", "novelty"]


def test_in_eight_bits_no_answer_depends_on_its_batch(exported):
    predictor, texts = Predictor(exported, threads=2), MIXED + TEXTS * 3
    assert b"DynamicQuantizeLSTM" in (exported / "answers.onnx").read_bytes()
    together, alone = predictor(texts), list(map(predictor, texts))
    assert_same_predictions(together, alone)
    for one, other in zip(together, alone, strict=True):
        assert one["scores"] == pytest.approx(other["scores"], abs=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("비가 온다".encode("cp949"), "not UTF-8"), (b"a" * 250_001, "the limit is 250,000")],
    ids=["encoding", "length"],
)
def test_the_script_names_bad_input(exported, bare_python, content, cause):
    done = subprocess.run(
        [bare_python, exported / "predict.py"], input=content, capture_output=True
    )
    assert done.returncode == 1 and cause in done.stderr.decode() and done.stderr.count(b"\n") == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"problem_type": "multi_label_classification", "thresholds": [0.3, 0.5, 0.99, 0.4]},
        {
            "id2label": {0: "value"},
            "label2id": None,
            "value_offset": 1e9,
            "value_range": [1e9 - 0.2, 1e9 + 9],
        },
    ],
    ids=["multi-label", "regression"],
)
def test_other_tasks_give_the_packages_answers(hsk, tmp_path, bare_python, settings):
    tokenizer = HSKTokenizer.train(TEXTS, analyzes=False)
    model = tiny_model(
        tokenizer, prior="none", num_phrase_layers=0, num_hidden_layers=0, **settings
    )
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    hsk("export", "--model", tmp_path / "model", "--out", tmp_path / "out", "--exact")
    found, expected = (
        predicted(bare_python, tmp_path / "out", MIXED),
        answers_of(tmp_path / "model", MIXED),
    )
    assert any(one["evidence"] for one in found)
    for ours, theirs in zip(found, expected, strict=True):
        assert all(ours.get(key) == theirs.get(key) for key in ("label", "labels", "unsure"))
        assert ours.get("value", 0) == pytest.approx(theirs.get("value", 0), abs=1e-4, rel=0)
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)
    assert [one["evidence"] for one in found[:4]] == [one["evidence"] for one in expected[:4]]


def test_the_docs_load_the_folder(exported):
    assert python(LOADING + "print(len(answer['phrases']))", cwd=exported.parents[1]) > 0


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs a whole Java on the PATH")
def test_the_docs_spark_job(exported):
    local = "--master local[2] --conf spark.ui.enabled=false pyspark-shell"
    environment = {"PYSPARK_SUBMIT_ARGS": local, "PYSPARK_PYTHON": sys.executable}
    found = python(
        SPARK + "import json; print(json.dumps({row.text: row.label for row in rows}))",
        cwd=exported.parents[1],
        environment=environment | {"SPARK_LOCAL_IP": "127.0.0.1"},
    )
    assert found == dict(zip(NEW_TEXTS, NEW_LABELS, strict=True))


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
        exec(SESSION, names := {})
    assert CLASSES[names["logits"].argmax()] == "날씨"


def test_the_labels_go_along(exported):
    assert list(AutoConfig.from_pretrained(exported).id2label.values()) == CLASSES


def test_the_card_credits_the_base_and_the_parser(exported):
    card = (exported / "README.md").read_text(encoding="utf-8")
    assert all(name in card for name in ("Wikipedia", "KLUE-DP", "licenses/by-sa/4.0"))


def test_a_folder_in_use_is_left_alone(hsk, trained):
    assert "already exists" in hsk("export", "--out", trained, status=2).err


def test_a_model_that_needs_an_analyser_says_so_and_has_three_outputs(hsk, tokenizer, tmp_path):
    model = tiny_model(tokenizer, id2label={0: "value"}, label2id=None, value_range=[3.0, 4.0])
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    out = tmp_path / "out"
    assert (
        "needs the analyser kkma" in hsk("export", "--model", tmp_path / "model", "--out", out).err
    )
    assert not (out / "predict.py").exists() and "kkma" in (out / "README.md").read_text("utf-8")
    session = onnxruntime.InferenceSession((out / "model.onnx").read_bytes())
    logits, _, _ = session.run(None, dict(tokenizer(NEW_TEXTS, padding=True, return_tensors="np")))
    assert logits.tolist() == [[3.0]] * 4
