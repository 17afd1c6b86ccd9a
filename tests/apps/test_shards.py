"""`hsk predict --sharded`, alone, beside other jobs, and under `accelerate launch`."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from hsk_hf.io.files import LOCK
from tests.helpers import FIXTURES, HSK, ROOT, TEXTS, free_port, run, wait_for

PREDICT = ("predict", "--sharded", "--model", FIXTURES / "format-2")


@pytest.mark.slow
def test_a_job_to_standard_output_is_harmed_by_no_other(hsk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("비가 온다\n" * 600, encoding="utf-8")
    first = [*PREDICT, "--input", "a.txt", "--format", "jsonl"]
    # Its answers do not fit into the pipe, so it stays alive until they are read.
    with subprocess.Popen([HSK, *first], stdout=subprocess.PIPE) as job:
        (shard,) = wait_for(lambda: list(tmp_path.glob(".*.shards/shard-*")))
        assert "공을 찬다" in hsk(*PREDICT, "공을 찬다").out
        assert len(hsk(*PREDICT, "--input", "a.txt", "--format", "tsv").out.splitlines()) == 601
        assert "the same job is running" in hsk(*first, status=2).err
        assert shard.exists()
        assert len(job.stdout.readlines()) == 600
    assert job.returncode == 0
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]


@pytest.mark.slow
def test_an_output_belongs_to_one_job_until_that_is_killed(hsk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("비가 온다\n" * 50_000, encoding="utf-8")
    (tmp_path / "link").symlink_to("out")
    with subprocess.Popen([HSK, *PREDICT, "--input", "a.txt", "--output", "out"]) as job:
        try:
            wait_for((tmp_path / ".out.shards" / LOCK).exists)
            time.sleep(0.1)  # The file is made just before it is locked.
            job.send_signal(signal.SIGSTOP)
            for output in ("out", "link"):
                refusal = hsk(*PREDICT, "공을 찬다", "--output", output, status=2).err
                assert "another job is writing" in refusal
        finally:
            job.kill()
    hsk(*PREDICT, "공을 찬다", "--output", "out")
    assert "공을 찬다" in (tmp_path / "out").read_text(encoding="utf-8")
    assert {file.name for file in tmp_path.iterdir()} == {"a.txt", "link", "out"}


def test_an_unfinished_job_of_the_last_release_ends_right(hsk, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format-3-shards", tmp_path / "job"))
    shutil.copytree(FIXTURES / "format-3-single-label", "format-3-single-label")
    expected = json.loads(Path("expected.json").read_bytes())
    assert "shards finished" not in hsk(*expected["arguments"]).err  # Evidence has changed since.

    def decided(answer):
        return answer["label"], [(x["start"], x["end"], x["type"]) for x in answer["phrases"]]

    answers = map(json.loads, Path("answers.jsonl").read_bytes().splitlines())
    assert list(map(decided, answers)) == list(map(decided, expected["answers"]))
    assert not list(Path().glob(".*"))


@pytest.mark.slow
def test_a_killed_job_resumes_and_equals_one_process(hsk, trained, tmp_path):
    rows = (f"{number}\t{TEXTS[number % 100]} {number}번째\n" for number in range(9000))
    (source := tmp_path / "in.tsv").write_text("id\ttext\n" + "".join(rows), encoding="utf-8")
    options = ["--input", source, "--model", trained, "--output"]
    command = [HSK.with_name("accelerate"), "launch", "--main_process_port", free_port()]
    command += ["--config_file", ROOT / "accelerate_configs" / "two_cpu_processes.yaml"]
    command += [ROOT / "scripts" / "predict.py", *options, tmp_path / "two.jsonl"]
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(list(map(str, command)), env=os.environ | environment) as job:
        wait_for(lambda: list(tmp_path.glob(".two.jsonl.shards/shard-*")))
        for process in [*psutil.Process(job.pid).children(recursive=True), job]:
            process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "two.jsonl").exists()
    assert "shards finished" in run(*command, environment=environment).stderr
    hsk("predict", *options, tmp_path / "one.jsonl")
    assert (tmp_path / "two.jsonl").read_bytes() == (tmp_path / "one.jsonl").read_bytes()
    assert {file.name for file in tmp_path.iterdir()} == {"in.tsv", "one.jsonl", "two.jsonl"}
