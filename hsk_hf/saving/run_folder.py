"""The folder of a run. Our work in it is replaced only on request, and the user's never.

A command that trains goes through these steps:

    folder = RunFolder(out, files=NAMES_THAT_IT_WRITES)
    with folder.claimed(resume, overwrite):
        checkpoint = folder.begin(settings, resume)
        ...  # Train with `folder.path` as the output_dir, and save into `folder.staging`.
        folder.publish()
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsk_hf.data.files import user_path
from hsk_hf.errors import InputError
from hsk_hf.saving.ownership import (
    CARD_FILES,
    CONFIG,
    MODEL_FILES,
    RECORD,
    RESULTS,
    Record,
    holds_model,
)
from hsk_hf.saving.writing import explaining_failed_writes, replacing
from hsk_hf.training.checkpoints import checkpoints, claim, last_whole_checkpoint, numbered_folders

LOCK = ".hsk.lock"
CLASSIFIER_FILES = (*MODEL_FILES, *CARD_FILES, RESULTS)


class RunFolder:
    """`files` are the names that the run will write, so that a clash shows before the work."""

    def __init__(self, path: str | os.PathLike, files: Sequence[str] = CLASSIFIER_FILES) -> None:
        self.path = user_path(path)
        self.staging = self.path / "_finishing"
        self.scratch = self.staging / "scratch"  # For work that all processes read.
        self._planned = files

    @property
    def files(self) -> list[str]:
        """What the last finished run wrote."""
        return Record.read(self.path).files

    @property
    def is_finished(self) -> bool:
        record = Record.read(self.path)
        return record.unfinished is None and CONFIG in record.files

    @contextlib.contextmanager
    def claimed(self, resume: bool, overwrite: bool) -> Iterator[None]:
        """Keep other runs out, and refuse a folder in which this one would destroy something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        with explaining_failed_writes(self.path), self._locked():
            self._check(resume, overwrite)
            yield

    def begin(self, settings: dict[str, Any], resume: bool) -> Path | None:
        """Return the checkpoint to resume from, if there is one and the run is the same."""
        record = Record.read(self.path)
        checkpoint = last_whole_checkpoint(self.path) if resume else None
        if checkpoint is None:
            self._clear()
            Record(record.files, settings).write(self.path)
            return None
        if (before := record.unfinished) is None:
            raise InputError(f"{checkpoint} was not made by this command; pass --overwrite alone")
        if changed := [name for name in before if before[name] != settings.get(name)]:
            raise InputError(f"cannot resume {self.path} with other {', '.join(changed)}")
        if not (self.path / RECORD).exists():  # Version 0.1 left half a checkpoint unmarked.
            for half_written in filter(holds_model, numbered_folders(self.path)):
                if half_written not in checkpoints(self.path):
                    claim(half_written)
        shutil.rmtree(self.staging, ignore_errors=True)
        return checkpoint

    def publish(self) -> None:
        """Move the staged model in. Without its config, which goes last, it does not load."""
        staged = (file for file in self.staging.rglob("*") if file.is_file())
        names = sorted(file.relative_to(self.staging).as_posix() for file in staged)
        record = Record.read(self.path)
        self._refuse_to_replace(names, record, "move it away, and run again with --resume")
        Record(sorted({*record.files, *names}), record.unfinished).write(self.path)
        with replacing(self.path / CONFIG) as config:
            (self.path / CONFIG).unlink(missing_ok=True)
            for name in set(names) - {CONFIG}:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                with replacing(self.path / name) as temporary:
                    (self.staging / name).replace(temporary)
            (self.staging / CONFIG).replace(config)
        for name in set(record.files) - set(names):
            (self.path / name).unlink()
        shutil.rmtree(self.staging)
        Record(names).write(self.path)
        self._clear()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system holds the lock for a process, so a killed run leaves none that blocks."""
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another run is using {self.path}; name another folder") from None
        try:
            yield
        finally:
            # Deleted while it is held, lest it be the next run's. Windows deletes it on release.
            with contextlib.suppress(OSError):
                (self.path / LOCK).unlink()
            lock.release()
            with contextlib.suppress(OSError):  # Only folders that stayed empty go.
                for folder in made:
                    folder.rmdir()

    def _check(self, resume: bool, overwrite: bool) -> None:
        record = Record.read(self.path)
        is_ours = record.unfinished is not None or record.files
        if resume and not is_ours and any(entry.name != LOCK for entry in self.path.iterdir()):
            raise InputError(f"{self.path} holds no run of hsk to resume; leave out --resume")
        names = [*self._planned, *([self.staging.name] if record.unfinished is None else [])]
        self._refuse_to_replace(names, record, "move it away, or name another folder")
        if overwrite or (resume and (record.unfinished is not None or self.is_finished)):
            return
        if last_whole_checkpoint(self.path):
            raise InputError(f"{self.path} holds an unfinished run; pass --resume or --overwrite")
        if record.files:
            raise InputError(f"{self.path} holds a finished model; pass --overwrite to replace it")

    def _refuse_to_replace(self, names: Iterable[str], record: Record, advice: str) -> None:
        for name in names:
            if name not in record.files and os.path.lexists(self.path / name):
                raise InputError(f"{self.path / name} was not written by hsk; {advice}")

    def _clear(self) -> None:
        for folder in (*checkpoints(self.path), self.staging):
            shutil.rmtree(folder, ignore_errors=True)
