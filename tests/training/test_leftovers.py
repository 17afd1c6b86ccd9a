"""A run leaves nothing of its texts behind, inside its folder or outside it."""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from hsk_hf.io.files import LOCK
from hsk_hf.saving.folders import RECORD, is_whole
from hsk_hf.saving.run_folder import RunFolder
from tests.helpers import HSK, SAMPLE, TINY, flags, train_quickly, wait_for

pytestmark = pytest.mark.slow


def files_in(folder):
    return sorted(
        file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()
    )


def holds_only_the_model(folder):
    return {path.name for path in folder.iterdir()} == {*RunFolder(folder).files, RECORD}


def test_nothing_of_the_texts_stays_outside_the_runs_folder(hsk, tmp_path, monkeypatch):
    outside, out = tmp_path / "outside", tmp_path / "model"
    outside.mkdir()
    monkeypatch.delenv("HSK_CACHE")
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(outside))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path / "fonts"))
    monkeypatch.setattr(tempfile, "tempdir", str(outside))
    monkeypatch.chdir(outside)
    command = "train", SAMPLE, "--out", out, "--analyze-texts", *flags(TINY)
    command += "--max-steps", "40", "--save-steps", "5"
    with subprocess.Popen([HSK, *command], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: is_whole(out / "checkpoint-5") or process.poll() is not None)
        process.kill()
    assert files_in(outside) == []
    # The analyses that it kept are what a cache elsewhere would give away.
    assert any("기온" in gzip.decompress(x.read_bytes()).decode() for x in out.rglob("*.gz"))
    hsk(*command, "--resume")
    assert files_in(outside) == [] and holds_only_the_model(out)


def test_a_run_cleans_up_where_open_files_cannot_be_deleted(tmp_path, monkeypatch):
    unlink, process = os.unlink, psutil.Process()

    def unlink_as_on_windows(path, *, dir_fd=None):
        in_use = {Path(file.path) for file in (*process.open_files(), *process.memory_maps())}
        ours = [file for file in in_use if file.is_relative_to(tmp_path) and file.exists()]
        stat = os.stat(path, dir_fd=dir_fd)
        if not str(path).endswith(LOCK) and any(os.path.samestat(stat, x.stat()) for x in ours):
            raise PermissionError(f"{path} is in use")
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", unlink_as_on_windows)
    monkeypatch.delenv("HSK_CACHE")
    with (tmp_path / "open").open("w"), pytest.raises(PermissionError):
        (tmp_path / "open").unlink()
    for overwrite in (False, True):
        train_quickly(SAMPLE, tmp_path / "model", analyze_texts=True, overwrite=overwrite)
        assert holds_only_the_model(tmp_path / "model")
