"""Real processes, stopped by real signals."""

import shutil
import signal
import subprocess

import psutil
import pytest

from hsk_hf.cli import main
from hsk_hf.saving.folders import checkpoints, is_whole, last_whole_checkpoint
from tests.helpers import HSK, SAMPLE, TINY, assert_same_weights, flags, wait_for

pytestmark = pytest.mark.slow

# Checkpoints at steps 25, 50 and 60, of which the first is in the warm-up.
OPTIONS = TINY | {"eval": SAMPLE, "max_steps": "60", "batch_size": "4"}
COMMAND = ("train", SAMPLE, *flags(OPTIONS), "--out")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert main([*map(str, COMMAND), str(folder)]) == 0
    return folder


def stop_after(folder, step, sent, *options):
    command = [HSK, *COMMAND, folder, *options]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        # A shell makes its background jobs ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: is_whole(folder / f"checkpoint-{step}") or process.poll() is not None)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(sent)
        said = process.stderr.read()
    assert not any(child.is_running() for child in children)
    assert not (folder / "config.json").exists()
    return process.returncode, said


@pytest.mark.parametrize("step", [25, 50, 60])
def test_a_killed_run_resumes_to_the_same_weights(hsk, unbroken, tmp_path, step):
    stop_after(tmp_path, step, signal.SIGKILL)
    assert "--resume" in hsk(*COMMAND, tmp_path, status=2).err
    assert "with other seed" in hsk(*COMMAND, tmp_path, "--resume", "--seed", 1, status=2).err
    assert f"step {step}," not in hsk(*COMMAND, tmp_path, "--resume").err
    assert_same_weights(unbroken, tmp_path)


def test_ctrl_c_leaves_a_checkpoint_and_a_damaged_one_is_passed_over(hsk, unbroken, tmp_path):
    folder = tmp_path / "run"
    status, said = stop_after(folder, 25, signal.SIGINT)
    assert (status, "Traceback" in said) == (130, False)
    newest = checkpoints(folder)[0]
    assert newest == last_whole_checkpoint(folder) != folder / "checkpoint-25"

    damaged = shutil.copytree(folder, tmp_path / "damaged")
    (damaged / newest.name / "optimizer.pt").write_bytes(b"")
    assert last_whole_checkpoint(damaged).name == "checkpoint-25"
    for copy in (folder, damaged):
        hsk(*COMMAND, copy, "--resume")
        assert_same_weights(unbroken, copy)
