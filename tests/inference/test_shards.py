"""scripts/predict.py under `accelerate launch`, with two real ranks."""

import os
import signal
import subprocess

import psutil

from tests.helpers import HSK, ROOT, TEXTS, free_port, run, wait_for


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
