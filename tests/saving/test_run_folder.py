"""Whose files a run may touch. Most tests play a run's steps without training."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hsk_hf import InputError
from hsk_hf.errors import WriteError
from hsk_hf.io.files import LOCK
from hsk_hf.presets import ON_BACKBONE
from hsk_hf.saving.folders import RECORD, claim, seal
from hsk_hf.saving.run_folder import RunFolder
from tests.helpers import FIXTURES, SAMPLE, TINY, flags

SETTINGS = {"preset": "small", "data": "digest", "processes": "1"}


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def put(path, content="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def play(path, names=("config.json", "weights.bin"), resume=False, overwrite=False, content="ours"):
    folder = RunFolder(path, files=names)
    with folder.claimed(resume, overwrite):
        checkpoint = folder.begin(SETTINGS, resume)
        for name in names:
            put(folder.staging / name, content)
        folder.publish()
    return checkpoint


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name", ["model.safetensors", "results.json", "training.png", "README.md", "_finishing/a"]
)
def test_a_file_of_the_users_is_never_replaced(tmp_path, name, overwrite):
    put(tmp_path / name)
    refusal = pytest.raises(InputError, match="was not written by hsk")
    with refusal, RunFolder(tmp_path).claimed(False, overwrite):
        pass
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.slow
def test_training_leaves_the_users_files_and_checkpoints(hsk, tmp_path):
    for name in ("checkpoint-500/model.safetensors", "checkpoint-501/a", "private.csv"):
        put(tmp_path / name)
    before = contents(tmp_path)
    command = (
        "train",
        SAMPLE,
        "--out",
        tmp_path,
        "--max-steps",
        4,
        "--save-steps",
        1,
        *flags(TINY),
    )
    assert "no run of hsk to resume" in hsk(*command, "--resume", status=2).err
    hsk(*command)
    assert contents(tmp_path).items() > before.items()
    assert len(list(tmp_path.glob("checkpoint-*"))) == 2
    assert not set(RunFolder(tmp_path).files) & set(before)
    assert len({file.stat().st_mode for file in tmp_path.iterdir() if file.is_file()}) == 1

    put(tmp_path / "checkpoint-2" / "a")
    assert "checkpoint-2 was not written by hsk" in hsk(*command, "--overwrite", status=2).err
    assert contents(tmp_path / "checkpoint-2") == {"a": b"mine"}


def test_overwriting_removes_what_only_the_earlier_run_wrote(tmp_path):
    play(tmp_path, ["config.json", "old.bin"])
    put(tmp_path / "notes.txt")
    with pytest.raises(InputError, match="--overwrite"):
        play(tmp_path)
    play(tmp_path, overwrite=True)
    assert set(contents(tmp_path)) == {RECORD, "config.json", "weights.bin", "notes.txt"}


def test_a_record_cannot_claim_files_outside_its_folder(tmp_path):
    put(tmp_path / "outside")
    files = ["../outside", str(tmp_path / "outside")]
    put(tmp_path / "run" / RECORD, json.dumps({"files": files, "unfinished": None}))
    play(tmp_path / "run", overwrite=True)
    assert (tmp_path / "outside").read_text() == "mine"


def test_an_unfinished_run_of_the_first_release_is_resumed(tmp_path):
    put(tmp_path / "_run.json", json.dumps(SETTINGS))
    put(tmp_path / "checkpoint-5" / "trainer_state.json", "{}")
    seal(tmp_path / "checkpoint-5")
    claim(tmp_path / "checkpoint-9")
    assert play(tmp_path, resume=True) == tmp_path / "checkpoint-5"
    assert set(contents(tmp_path)) == {RECORD, "config.json", "weights.bin"}


def test_a_finished_model_without_a_record_is_known_by_its_contents(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / RECORD).unlink()
    put(folder / "notes.txt")
    assert sorted(RunFolder(folder).files) == RunFolder(trained).files


@pytest.mark.slow
def test_a_model_of_guessed_labels_is_replaced_without_its_record_too(hsk, tmp_path, monkeypatch):
    monkeypatch.setitem(ON_BACKBONE["base"], "min_steps", 2)
    hsk("discover", "--input", SAMPLE, "--name", "날씨", "--name", "경제", "--out", tmp_path)
    (tmp_path / RECORD).unlink()
    hsk("train", SAMPLE, "--out", tmp_path, "--max-steps", 2, *flags(TINY), "--overwrite")
    assert "model_labelled" not in json.loads((tmp_path / "results.json").read_bytes())


def test_a_second_run_is_kept_out_until_the_first_is_killed(tmp_path):
    hold = (
        "import filelock, sys; (lock := filelock.FileLock(sys.argv[1])).acquire(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", hold, tmp_path / LOCK], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another run is using"):
            play(tmp_path)
        first.kill()
    play(tmp_path)
    assert RunFolder(tmp_path).is_finished


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    play("~/run")
    assert {name.rpartition("/")[0] for name in contents(tmp_path)} == {"home/run"}


def failing_moves(monkeypatch, fails, error):
    replace = Path.replace

    def move(source, target):
        if fails(source, Path(target)):
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", move)


@pytest.mark.parametrize("name", ["config.json", "weights.bin"])
@pytest.mark.parametrize("way", ["out", "in"])
def test_a_file_that_cannot_be_replaced_leaves_the_old_model_whole(
    tmp_path, monkeypatch, name, way
):
    play(tmp_path, content="old")
    stuck = (tmp_path if way == "out" else tmp_path / "_finishing") / name
    with monkeypatch.context() as patch:
        failing_moves(patch, lambda source, _: source == stuck, PermissionError("it is in use"))
        with pytest.raises(WriteError, match="it is in use"):
            play(tmp_path, overwrite=True, content="new")
    assert [(tmp_path / one).read_text() for one in ("config.json", "weights.bin")] == ["old"] * 2
    play(tmp_path, overwrite=True, content="new")
    assert (tmp_path / "weights.bin").read_text() == "new"


def test_the_next_run_puts_back_a_model_that_was_half_replaced(tmp_path, monkeypatch):
    play(tmp_path, content="old")
    with monkeypatch.context() as killed:
        failing_moves(killed, lambda _, target: target == tmp_path / "config.json", SystemExit())
        with pytest.raises(SystemExit):
            play(tmp_path, overwrite=True, content="new")
    assert not (tmp_path / "config.json").exists()
    with pytest.raises(InputError, match="holds a finished model"):
        play(tmp_path)
    assert [(tmp_path / one).read_text() for one in ("config.json", "weights.bin")] == ["old"] * 2


@pytest.mark.parametrize("command", ["train-phrases", "pretrain"])
def test_a_model_is_not_replaced_by_one_of_another_kind(hsk, tmp_path, command):
    folder = shutil.copytree(FIXTURES / "format-2", tmp_path / "model")
    (file := tmp_path / "a.txt").write_text("비가 | 온다\n", encoding="utf-8")
    before = contents(folder)
    said = hsk(command, file, "--out", folder, "--overwrite", status=2).err
    assert "holds a model of type 'hsk'" in said
    assert contents(folder) == before
