import csv
import json
import os
import shutil
import signal
import subprocess

import pytest

from hsk_hf.saving.locations import SHIPPED_MODEL
from hsk_hf.text.analyzers import kkma
from tests.helpers import CLASSES, HSK, NEW_LABELS, NEW_TEXTS, SAMPLE, TEXTS, run


def lines(printed):
    return [json.loads(line) for line in printed.splitlines()]


def test_a_commands_help_imports_neither_torch_nor_the_other_commands():
    done = run(HSK, "train", "--help", environment={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hsk_hf.cli.flags" in imported
    assert not imported & {"torch", "transformers", "rich", "hsk_hf.apps.corpus.query"}
    assert "--resume" in done.stdout


@pytest.mark.parametrize(
    ("line", "hint"),
    [("train a --out b", "; run again with --resume to go on"), ("evaluate a", "")],
)
def test_an_interrupted_command_ends_with_130(hsk, monkeypatch, line, hint):
    monkeypatch.setattr("hsk_hf.cli.check_outputs", lambda *_: signal.raise_signal(signal.SIGINT))
    assert hsk(*line.split(), status=130).err == f"hsk: interrupted{hint}\n"


@pytest.mark.slow
def test_a_closed_pipe_ends_with_141_and_no_message():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([HSK, "predict", "비"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
def test_predicting_and_parsing_import_no_transformers():
    for command in ("predict", "parse"):
        done = run(HSK, command, "비가 온다", environment={"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert imported & {"torch", "transformers", "sklearn"} == {"torch"}


def test_the_terminal_view(hsk, trained):
    first, second = hsk("predict", NEW_TEXTS[2] + "\x1b[2J", "--model", trained).out.splitlines()
    assert first.startswith("날씨 (")
    assert first.partition(")  ")[2].replace(" | ", " ") == NEW_TEXTS[2] + " [2J"
    assert second.startswith("    decided by: ")
    assert "evidence: " in second


@pytest.mark.slow
def test_standard_input_streams_in_order(trained):
    command = [HSK, "predict", "--input", "-", "--format", "jsonl", "--model", trained]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write("".join(f"{text}\n" for text in NEW_TEXTS * 300))
        process.stdin.flush()
        first = process.stdout.readline()  # It comes while the input is still open.
        process.stdin.close()
        found = lines(first + process.stdout.read())
    assert [row["label"] for row in found] == NEW_LABELS * 300


def test_other_columns_and_empty_texts_are_kept(hsk, trained, tmp_path):
    file = tmp_path / "in.csv"
    file.write_text(f"id,본문,label\n007,{NEW_TEXTS[0]},x\n008,,y\n", encoding="cp949")
    printed = hsk("predict", "--input", file, "--model", trained, "--format", "jsonl")
    first, second = lines(printed.out)
    assert (first["id"], first["label"], first["input_label"]) == ("007", NEW_LABELS[0], "x")
    assert (second["id"], second["phrases"]) == ("008", [])
    assert "1 row (line 3) without text" in printed.err


def test_csv_is_safe_for_excel(hsk, trained, tmp_path):
    rows = [{"text": '=HYPERLINK("x"),\n비가 온다', "@note": "-cmd", "change": "-3.5"}]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    command = "predict", "--input", tmp_path / "in.json", "--model", trained
    hsk(*command, "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbftext,'@note,change,label,")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        (row,) = csv.DictReader(stream)
    assert row["text"] == "'" + rows[0]["text"]
    assert row["phrases"].startswith("'=")
    assert (row["'@note"], row["change"]) == ("'-cmd", "-3.5")


def test_label_studio_tasks(hsk, trained):
    (task,) = json.loads(
        hsk("predict", NEW_TEXTS[0], "--model", trained, "--format", "label-studio").out
    )
    choice, *regions = task["predictions"][0]["result"]
    assert (choice["type"], choice["value"]) == ("choices", {"choices": NEW_LABELS[:1]})
    assert len({region["id"] for region in regions}) == len(regions) > 1
    for region in regions:
        value = region["value"]
        assert (region["type"], region["from_name"], region["to_name"]) == (
            "labels",
            "phrases",
            "text",
        )
        assert task["data"]["text"][value["start"] : value["end"]] == value["text"]


def test_a_failed_prediction_leaves_the_old_output(hsk, trained, tmp_path):
    (tmp_path / "in.csv").write_text("text,id\n비,1\n비,2,3\n", encoding="utf-8")
    (tmp_path / "out").write_text("before")
    command = "predict", "--input", tmp_path / "in.csv", "--model", trained
    hsk(*command, "--output", tmp_path / "out", status=2)
    assert (tmp_path / "out").read_text() == "before"


def test_evaluate_counts_an_unseen_label_as_an_error(hsk, trained, tmp_path):
    rows = zip(NEW_TEXTS, [*NEW_LABELS[:3], "여행"], strict=True)
    file = tmp_path / "test.tsv"
    file.write_text(
        "text\tlabel\n" + "".join(f"{t}\t{label}\n" for t, label in rows), encoding="utf-8"
    )
    printed = hsk("evaluate", file, "--model", trained, "--json")
    scores = json.loads(printed.out)
    assert (scores["rows"], scores["accuracy"], scores["macro_f1"]) == (4, 0.75, 0.6)
    assert scores["labels"] == [*CLASSES, "여행"]
    assert scores["confusion"][-1] == [int(name == NEW_LABELS[3]) for name in scores["labels"]]
    assert scores["per_class"]["여행"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}
    assert "여행" in printed.err
    assert "accuracy 75.0%, macro-F1 60.0%" in hsk("evaluate", file, "--model", trained).out


def test_evaluate_phrases_prints_the_baselines(hsk, trained, tmp_path):
    (tmp_path / "gold.txt").write_text("동생은 | 어제 | 친구의 선물을 받았다.\n", encoding="utf-8")
    printed = hsk("evaluate-phrases", tmp_path / "gold.txt", "--model", trained).out
    table = {line[:16].strip(): line[16:].split()[0] for line in printed.splitlines()[3:]}
    assert (table["model"], table["every word"]) == ("100.0%", "50.0%")


def test_the_shipped_model_is_the_default(hsk):
    texts = ["한국은행 기준금리 동결…코스피 상승 마감", "프로야구 개막전서 끝내기 홈런"]
    found = lines(hsk("predict", *texts, "--format", "jsonl").out)
    assert [row["label"] for row in found] == ["경제", "스포츠"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing.tsv", "--out", "new"], "no file missing.tsv"),
        (["train", "one.csv", "--out", "new"], "needs two classes"),
        (["train", SAMPLE, "--out", "one.csv"], "is a file"),
        (["train", SAMPLE, "--out", "new", "--prior", "rule"], "neither a file nor"),
        (["train", SAMPLE, "--out", "new", "--max-steps", "0"], "--max-steps must be above 0"),
        (["train", SAMPLE, "--out", "new", "--target-ratio", "2"], "at most 1"),
        (["train", SAMPLE, "--out", "new", "--eval", "one.csv"], "no label of the validation"),
        (["train", SAMPLE, "--out", "new", "--eval-split", "dev"], "split has no meaning"),
        (["train", "splits", "--out", "new", "--eval-split", "train"], "names the training rows"),
        (["train", SAMPLE, "--out", "new", "--unlabeled", "missing.txt"], "no file missing.txt"),
        (["train", SAMPLE, "--out", "new", "--from", "."], "no config.json"),
        (["train", SAMPLE, "--out", "new", "--teacher", "."], "cannot load the teacher"),
        (["predict"], "either texts or --input"),
        (["predict", "비", "--model", "missing"], "no model folder missing"),
        (["predict", "--input", "one.csv", "--output", "one.csv"], "would overwrite"),
        (["predict", "비", "--output", "missing/out.csv"], "there is no folder missing"),
        (["train", SAMPLE, "--out", "new", "--base", "missing"], "no base folder missing"),
        (["train", SAMPLE, "--out", "new", "--task", "ranking"], "not one of single-label"),
        (["train", SAMPLE, "--out", "new", "--task", "regression"], "line 2: the rating"),
        (["predict", "비", "--output", "out.parquet"], "cannot write .parquet"),
        (["predict", "비", "--evidence-share", "2"], "at most 1"),
        (["parse", "비", "--model", SHIPPED_MODEL], "not 'hsk-parser'"),
        (["report", "--input", "one.csv", "--output", "new", "--by", "날짜"], "no column '날짜'"),
        (["audit", "one.csv", "--output", "one.csv"], "would overwrite"),
        (["suggest", "--input", "one.csv", "--rows", "0"], "--rows must be above 0"),
        (["pretrain", "missing.txt", "--out", "new"], "no file missing.txt"),
        (["evaluate-phrases", "missing.conllu"], "no file missing.conllu"),
    ],
)
def test_a_mistake_gets_one_line_before_any_analysis(
    hsk, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kkma, "tag", None)
    monkeypatch.setenv("HSK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "one.csv").write_text("text,label\n비,a\n눈,a\n", encoding="utf-8")
    (tmp_path / "splits").mkdir()
    for name in ("train.tsv", "test.tsv"):
        shutil.copy(SAMPLE, tmp_path / "splits" / name)
    printed = hsk(*arguments, status=2)
    assert printed.out == ""
    assert printed.err.splitlines()[-1].startswith("hsk: error: ")
    assert message in printed.err.splitlines()[-1]
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("more", [[], ["--sharded"]])
def test_labels_alone_in_each_format(hsk, trained, tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    command = "predict", NEW_TEXTS[0], "--model", trained, "--labels-only", *more
    assert hsk(*command).out.splitlines()[0].endswith(f")  {NEW_TEXTS[0]}")
    answer = json.loads(hsk(*command, "--format", "jsonl").out)
    assert list(answer) == ["text", "label", "score", "scores", "unsure"]
    assert hsk(*command, "--format", "csv").out.startswith("\ufefftext,label,score,unsure,score_")
    assert "needs phrases" in hsk(*command, "--format", "html", status=2).err


def test_a_parse_without_morphemes_has_the_same_trees_and_starts_no_analyser(hsk, monkeypatch):
    command = "parse", NEW_TEXTS[0], " ".join(TEXTS[:30]).replace("다.", "고"), "--presegmented"
    expected = list(map(json.loads, hsk(*command, "--format", "jsonl").out.splitlines()))
    for word in (word for one in expected for word in one["sentences"][0]["words"]):
        assert word["morphemes"]
        assert word.pop("upos")
        word["morphemes"] = []
    monkeypatch.delattr("hsk_hf.text.analysis._analyze_sources")
    found = hsk(*command, "--format", "jsonl", "--no-morphemes").out
    assert list(map(json.loads, found.splitlines())) == expected
    assert " | " in hsk(*command).out
    assert "lemmas" in hsk(*command, "--format", "conllu", "--no-morphemes", status=2).err
