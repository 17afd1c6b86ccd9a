"""No command writes over a file that it reads, and every other file can be written."""

import json
import shutil
import subprocess
from pathlib import Path

import datasets
import pytest

from hsk_hf.saving.locations import SHIPPED_BASE, SHIPPED_MODEL, SHIPPED_PARSER
from tests.helpers import HSK, ROOT

MODEL = ROOT / "tests" / "fixtures" / "format-2"
TABLE = "text,label\n비가 온다,날씨\n공을 찬다,스포츠\n"
FILES = {
    **dict.fromkeys(("rows.csv", "splits/a_train.csv", "splits/a_test.csv", "one/a.csv"), TABLE),
    **dict.fromkeys(("shards/data/train-1.csv", "shards/data/train-2.csv"), TABLE),
    **dict.fromkeys(("classes/a/1.txt", "classes/b/1.txt", "lines.txt"), "비가 온다\n"),
    **dict.fromkeys(("nested/train/a/1.txt", "nested/train/b/1.txt"), "비가 온다\n"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / ".datasets")
    for name, content in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
    datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["비"]})).save_to_disk("saved")
    shutil.copytree(MODEL, "model")
    Path("soft.csv").symlink_to("splits/a_train.csv")
    Path("hard.csv").hardlink_to("splits/a_train.csv")
    Path("classes/b/2.txt").symlink_to("../../lines.txt")


def contents():
    files = (file for file in Path().rglob("*") if file.parts[0] != ".datasets")
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize("command", ["audit", "predict", "parse", "suggest", "report"])
def test_no_file_of_an_input_is_replaced(hsk, command):
    before, start = contents(), [command] if command == "audit" else [command, "--input"]
    start[1:1] = ["--format", "text"] if command == "parse" else []  # It writes no .csv.
    for source, output in [
        ("rows.csv", "~/splits/../rows.csv"),
        ("splits", "splits/a_train.csv"),
        ("splits", "splits/a_test.csv"),
        ("splits", "soft.csv"),
        ("splits", "hard.csv"),
        ("soft.csv", "hard.csv"),
        ("one", "one/a.csv"),
        ("classes", "classes/a/1.txt"),
        ("classes", "lines.txt"),
        ("nested", "nested/train/b/1.txt"),
        ("shards", "shards/data/train-2.csv"),
        ("saved", "saved/dataset_dict.json"),
        ("saved", "saved/train/data-00000-of-00001.arrow"),
        ("saved/train", "saved/train/state.json"),
    ]:
        (line,) = hsk(*start, source, "--output", output, status=2).err.splitlines()
        assert "--output would overwrite" in line
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "predict 비 --model model --output model/config.json",
        "parse 비 --model model --output model/model.safetensors",
        "report --input rows.csv --model ~/model --output model/vocab.txt",
        "audit rows.csv --base model --output model/config.json",
        "parse --input lines.txt --format brat --output lines.txt",
        "train rows.csv --unlabeled model/vocab.txt --out model --overwrite",
        "train splits --split train --unlabeled classes --eval model/vocab.txt --out model",
        "train rows.csv --teacher model --out model --overwrite",
        "pretrain lines.txt model/vocab.txt --out model --overwrite",
    ],
)
def test_no_model_or_other_input_is_replaced(hsk, command):
    before = contents()
    assert "would overwrite" in hsk(*command.split(), status=2).err
    assert contents() == before


@pytest.mark.parametrize("shipped", [SHIPPED_MODEL, SHIPPED_BASE, SHIPPED_PARSER])
def test_the_packages_models_are_not_replaced(hsk, shipped):
    # Without its input, the command could do no harm if it got past the check.
    command = ("predict", "--input", "missing.csv", "--output", shipped / "config.json")
    assert "would overwrite" in hsk(*command, status=2).err


def test_a_model_may_be_continued_in_its_own_folder(hsk):
    command = ("train", "missing.csv", "--from", "model", "--out", "model", "--overwrite")
    assert "no file missing.csv" in hsk(*command, status=2).err


@pytest.mark.parametrize(
    ("arguments", "stream", "mode"),
    [
        (["--input", "-", "--output", "lines.txt"], "stdin", "rb"),
        (["--input", "lines.txt"], "stdout", "ab"),
    ],
)
def test_redirected_streams_count_as_their_files(arguments, stream, mode):
    with Path("lines.txt").open(mode) as file:
        streams = {stream: file, "stderr": subprocess.PIPE}
        done = subprocess.run([HSK, "predict", *arguments], text=True, timeout=120, **streams)
    assert (done.returncode, "would overwrite" in done.stderr) == (2, True)
    assert Path("lines.txt").read_text(encoding="utf-8") == FILES["lines.txt"]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("splits", "splits/answers.json"),
        ("classes", "classes/answers.json"),
        ("classes", "classes/a/answers.json"),
        ("shards", "shards/data/answers.json"),
        ("saved", "saved/answers.json"),
        ("rows.csv", "model/answers.json"),
        ("rows.csv", "json/answers.json"),  # `json` and `text` are also values of options.
        ("rows.csv", "text"),
    ],
)
def test_an_output_that_is_not_read_is_written_and_replaced(hsk, source, output):
    Path("json").mkdir()
    command = ["predict", "--input", source, "--model", "model", "--output", output]
    for _ in range(2):
        hsk(*command, "--format", "json", "--text-column", "text")
        assert json.loads(Path(output).read_bytes())[0]["text"].startswith("비")
        Path(output).write_text("[]")


def test_the_text_beside_brats_annotations_is_never_replaced(hsk):
    parser = ("--model", MODEL.with_name("format-2-parser"))
    hsk("parse", "--input", "lines.txt", "--output", "lines.ann", *parser)
    before = contents()
    hsk("parse", "공을 찬다", "--output", "lines.ann", *parser, status=2)
    assert contents() == before
    assert Path("lines.txt").read_text(encoding="utf-8") == FILES["lines.txt"]
