"""The exported folder, under onnxruntime."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import venv
from contextlib import chdir

import numpy as np
import onnxruntime
import pandas
import pytest
import torch
from filelock import FileLock
from transformers import AutoConfig, AutoTokenizer

from hsk_hf import HSKTokenizer, InputError
from hsk_hf.cli import main
from hsk_hf.export import predictor
from hsk_hf.export.folder import export_onnx
from hsk_hf.export.predictor import Predictor
from hsk_hf.inference import classify
from hsk_hf.model.quantization import set_input_ranges
from hsk_hf.saving.loading import load
from hsk_hf.text.encoding import PAD, UNK, RawVocabulary
from tests.examples import ONNX_FOLDER, examples
from tests.export.test_graphs import MIXED as OF_MANY_LENGTHS
from tests.helpers import (
    CLASSES,
    FIXTURES,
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
MARKUP = "<b>내일</b>은&nbsp;비가<br>온다 &quot;우산&quot;"
MIXED = [*NEW_TEXTS, *ODD, MARKUP, LONG, *TEXTS[:40]]
COMMAND, LOADING, SPARK, SESSION = (
    code for _, code in examples(ROOT / "docs" / "export.md") if ONNX_FOLDER in code
)


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    """Fill a folder once for all of pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def filled(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                fill(shared / name)
        return shared / name

    return filled


@pytest.fixture(scope="module")
def exported(once, trained):
    def export(folder):
        shutil.copytree(trained, folder / "runs" / "topics")
        shutil.copytree(ROOT / "samples", folder / "samples")
        with chdir(folder):
            assert main(shlex.split(COMMAND)[1:]) == 0

    return once("exporting", export) / ONNX_FOLDER


def export_tiny(folder, tokenizers, **settings):
    """Save one tiny model with each tokenizer, and export them all."""
    for name, tokenizer in tokenizers.items():
        model = tiny_model(tokenizer, num_phrase_layers=0, num_hidden_layers=0, **settings)
        for part in (model, tokenizer):
            part.save_pretrained(folder / f"{name}-model")
        export_onnx(folder / f"{name}-model", folder / name, exact=name != "analysed")


@pytest.fixture(scope="module")
def multi_label(once):
    def export(folder):
        tokenizers = {"raw": HSKTokenizer.train(TEXTS, analyzes=False)}
        settings = {"problem_type": "multi_label_classification", "prior": "none"}
        export_tiny(folder, tokenizers, thresholds=[0.3, 0.5, 0.99, 0.4], **settings)

    return once("exporting-multi-label", export) / "raw"


@pytest.fixture(scope="module")
def regression(once):
    """Beside it lie `analysed` and `foreign`, the same network with other tokenizers."""

    def export(folder):
        raw = HSKTokenizer.train(TEXTS, analyzes=False)
        pieces = raw.text_encoder.pieces
        foreign = RawVocabulary(pieces[1:-1]).tokenizer.to_str()
        tokenizers = {
            "raw": raw,
            "analysed": HSKTokenizer(pieces=pieces),
            "foreign": HSKTokenizer(pieces=[PAD, UNK], foreign=foreign, analyzes=False),
        }
        values = {"value_offset": 1e9, "value_range": [1e9 - 0.2, 1e9 + 9]}
        export_tiny(folder, tokenizers, id2label={0: "value"}, label2id=None, **values)

    return once("exporting-regression", export) / "raw"


@pytest.fixture(scope="module")
def in_32_bits(trained):
    model = load(trained)[0]
    set_input_ranges(model.hsk, None)
    return model


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported / "model.onnx")


@pytest.fixture(scope="module")
def bare_python(once, regression):
    """A new environment, into which pip has installed what an exported folder asks for."""

    def install(home):
        venv.create(home)
        requirements = regression / "requirements.txt"
        run(sys.executable, "-m", "pip", "--python", home, "install", "-r", requirements)

    return once("exporting-environment", install) / "bin" / "python"


def refusal(interpreter, folder, content=b"a"):
    done = subprocess.run(
        [interpreter, "-E", folder / "predict.py"], input=content, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (1, b"", 1), done.stderr
    return done.stderr.decode()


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
    predictor, texts = Predictor(exported, threads=2), MIXED + OF_MANY_LENGTHS + TEXTS * 2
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
def test_the_script_names_bad_input(regression, bare_python, content, cause):
    assert cause in refusal(bare_python, regression, content)


def test_the_script_says_what_to_install(regression, tmp_path):
    venv.create(tmp_path)
    assert f"pip install -r {regression}" in refusal(tmp_path / "bin" / "python", regression)


@pytest.mark.parametrize("task", ["multi_label", "regression"])
def test_other_tasks_give_the_packages_answers(request, bare_python, task):
    folder = request.getfixturevalue(task)
    found = predicted(bare_python, folder, MIXED)
    expected = answers_of(folder.with_name("raw-model"), MIXED)
    assert any(one["evidence"] for one in found)
    for ours, theirs in zip(found, expected, strict=True):
        assert all(ours.get(key) == theirs.get(key) for key in ("label", "labels", "unsure"))
        assert ours.get("value", 0) == pytest.approx(theirs.get("value", 0), abs=1e-4, rel=0)
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)
    assert [one["evidence"] for one in found[:4]] == [one["evidence"] for one in expected[:4]]


def test_an_encoders_tokenizer_asks_for_a_library_with_offsets(regression, bare_python):
    folder = regression.with_name("foreign")
    assert "tokenizers>=0.23,<1\n" in (folder / "requirements.txt").read_text()
    assert "pip install -r" in refusal(bare_python, folder)
    found, expected = Predictor(folder)(MIXED), answers_of(f"{folder}-model", MIXED)
    values = [answer["value"] for answer in expected]
    assert [answer["value"] for answer in found] == pytest.approx(values, abs=1e-4, rel=0)


def test_markup_is_read_as_the_text_that_it_stands_for(exported):
    marked, plain = Predictor(exported)([MARKUP, '내일은 비가\n온다 "우산"'])
    assert marked["scores"] == pytest.approx(plain["scores"], abs=1e-5)
    assert marked["phrases"][0]["text"].startswith("내일</b>은")
    assert all(MARKUP[x["start"] : x["end"]] == x["text"] for x in marked["phrases"])


def test_a_column_gets_an_answer_for_each_row_and_a_table_is_refused(regression):
    predictor, frame = Predictor(regression), pandas.DataFrame({"text": NEW_TEXTS}, [7, 5, 3, 1])
    assert predictor(frame["text"]) == predictor(NEW_TEXTS)
    assert [answer["text"] for answer in predictor.stream("비가 온다")] == ["비가 온다"]
    for table in (frame, frame.to_dict("list"), frame.to_numpy(), frame.to_dict("records")):
        with pytest.raises(InputError):
            predictor(table)


def swap_two_lines(content):
    *head, first, second = content.splitlines(keepends=True)
    return b"".join([*head, second, first])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.onnx", lambda content: content[: len(content) // 2].ljust(len(content), b"\0")),
        ("answers.onnx", lambda content: content[:-100]),
        ("vocab.txt", swap_two_lines),
        ("config.json", lambda content: content.replace(b'"scripts": null', b'"scripts": []')),
        ("config.json", lambda content: content.replace(b'"0": ', b'"4": "x", "0": ')),
        ("config.json", lambda content: b"[1]"),
        ("tokenizer_config.json", lambda content: content.replace(b"true", b"false")),
        ("hsk_runtime/hsk_hf/text/sentence-ends.json", lambda content: b""),
        ("digests.json", lambda content: content[:-9]),
        ("digests.json", None),
        ("model.onnx", None),
    ],
)
def test_a_damaged_file_is_refused_by_name(multi_label, bare_python, tmp_path, name, damage):
    file = shutil.copytree(multi_label, tmp_path / "copy") / name
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()
    cause = "is damaged" if damage else "is missing"
    assert f"{name} {cause}" in refusal(bare_python, tmp_path / "copy")


def test_labels_thresholds_and_line_breaks_may_change(multi_label, tmp_path):
    folder = shutil.copytree(multi_label, tmp_path / "copy")
    config = json.loads((folder / "config.json").read_bytes())
    config |= {"id2label": dict(enumerate("가나다라")), "thresholds": [1, 1, 0, 1]}
    (folder / "config.json").write_text(json.dumps(config, ensure_ascii=False), "utf-8-sig")
    for file in folder.rglob("*.txt"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    edited, original = Predictor(folder)(TEXTS[0]), Predictor(multi_label)(TEXTS[0])
    assert edited["labels"] == ["다"]
    assert list(edited["scores"].values()) == list(original["scores"].values())


@pytest.mark.parametrize("add", ["sys.path.append(folder)", "sys.path.insert(0, folder)"])
def test_each_folder_in_one_process_gives_its_own_model(
    multi_label, regression, bare_python, tmp_path, add
):
    # Release 0.3 exported a predict.py that finds `hsk_runtime` through `sys.path`, as here.
    (tmp_path / "hsk_runtime").mkdir()
    (tmp_path / "hsk_runtime" / "config.py").write_text("load = lambda: lambda _: {'old': 1}")
    (tmp_path / "predict.py").write_text("from hsk_runtime.config import load")
    program = f"""
import sys
modules = []
for folder in sys.argv[1:]:
    {add}
    import predict
    import predict as again
    assert again is predict
    modules.append(predict)
for module in modules:
    print(*module.load()("비가 온다").keys() & {{"labels", "value", "old"}})
"""
    folders = [multi_label, regression, multi_label, tmp_path]
    expected = ["labels", "value", "labels", "old"]
    if "append" in add:  # At the front of the path, an old predict.py keeps the name for good.
        folders, expected = [*folders, regression], [*expected, "value"]
    assert run(bare_python, "-I", "-c", program, *folders).stdout.split() == expected


def test_each_folder_runs_its_own_copy_of_the_code(regression, bare_python, tmp_path):
    copy = shutil.copytree(regression, tmp_path / "copy")
    with (copy / "hsk_runtime" / "hsk_hf" / "text" / "answers.py").open("a") as code:
        code.write("DECISIONS['regression'] = lambda *_: [{'label': 'copied', 'unsure': False}]")
    program = """
import importlib.util, sys
sys.path.append(sys.argv[1])
from predict import load
spec = importlib.util.spec_from_file_location("predict", sys.argv[2])
spec.loader.exec_module(by_file := importlib.util.module_from_spec(spec))
print(load()("비")["label"], by_file.load()("비")["label"])
"""
    printed = run(bare_python, "-I", "-c", program, regression, copy / "predict.py").stdout
    assert printed.split() == [Predictor(regression)("비")["label"], "copied"]


def test_the_docs_load_the_folder(exported):
    assert python(LOADING + "print(len(answer['phrases']))", cwd=exported.parents[1]) > 0


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs a whole Java on the PATH")
def test_the_docs_spark_job_and_then_one_with_another_model(exported, multi_label):
    """With one core, Spark runs both jobs in the same Python worker."""
    local = "--master local[1] --conf spark.ui.enabled=false pyspark-shell"
    environment = {"PYSPARK_SUBMIT_ARGS": local, "PYSPARK_PYTHON": sys.executable}
    other = SPARK.replace(ONNX_FOLDER, str(multi_label)).replace("runs/exported", "runs/other")
    other = other.replace('#model"', '#other"').replace('"model"', '"other"')
    both = SPARK.replace("spark.stop()", "first = rows") + other
    shown = "[{row.text: [row.label, row.score] for row in job} for job in (first, rows)]"
    found = python(
        f"{both}import json; print(json.dumps({shown}))",
        cwd=exported.parents[1],
        environment=environment | {"SPARK_LOCAL_IP": "127.0.0.1"},
    )
    assert [found[0][text][0] for text in NEW_TEXTS] == NEW_LABELS
    for job, folder in zip(found, (exported, multi_label), strict=True):
        for answer in Predictor(folder)(NEW_TEXTS):
            assert job[answer["text"]] == pytest.approx(
                [answer["label"], answer["score"]], abs=1e-5
            )


@pytest.mark.parametrize(
    "texts",
    [["비"], [""], ["ꙮ"], NEW_TEXTS[:1], [LONG], ["", "비", LONG, *NEW_TEXTS], TEXTS * 3],
    ids=["one token", "empty", "unknown", "sentence", "windows", "mixed", "many"],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_graph_gives_the_models_answers(in_32_bits, exported, session, texts, side):
    inputs = AutoTokenizer.from_pretrained(exported)(
        texts, padding=True, padding_side=side, return_tensors="np"
    )
    logits, ends, importance, evidence = session.run(None, dict(inputs))
    with torch.no_grad():
        expected = in_32_bits(**inputs.convert_to_tensors("pt"), output_evidence=True)
    np.testing.assert_array_equal(ends, expected["phrase_ends"])
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-4)
    np.testing.assert_allclose(importance, expected["importance"], atol=1e-3)
    assert (evidence != expected["evidence"].numpy()).mean() < 0.002  # Words may all but tie.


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


def test_a_model_that_needs_an_analyser_gets_only_a_graph_of_three_outputs(regression):
    folder = regression.with_name("analysed")
    assert not (folder / "predict.py").exists()
    assert "needs the analyser kkma" in (folder / "README.md").read_text("utf-8")
    session = onnxruntime.InferenceSession((folder / "model.onnx").read_bytes())
    inputs = AutoTokenizer.from_pretrained(folder)(NEW_TEXTS, padding=True, return_tensors="np")
    logits, _, _ = session.run(None, dict(inputs))
    values = [answer["value"] for answer in answers_of(f"{folder}-model", NEW_TEXTS)]
    assert logits[:, 0] == pytest.approx(values, abs=1e-4, rel=0)


def test_an_old_models_folder_has_its_settings_in_todays_format(hsk, tmp_path):
    command = "export", "--model", FIXTURES / "format-1", "--out", tmp_path
    assert "--exact has no effect" in hsk(*command, "--exact", status=2).err
    assert "needs the analyser kkma" in hsk(*command).err
    assert json.loads((tmp_path / "tokenizer_config.json").read_bytes())["reads_markup"] is False
    original = HSKTokenizer.from_pretrained(FIXTURES / "format-1")
    assert AutoTokenizer.from_pretrained(tmp_path)(MIXED) == original(MIXED)


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 4), ("150000 100000", 2), (None, 4)])
def test_the_default_threads_keep_to_a_containers_cores(tmp_path, monkeypatch, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(predictor, "CPU_QUOTA", file := tmp_path / "cpu.max")
    if quota:
        file.write_text(quota)
    assert predictor.usable_cores() == cores
