"""The folder of a run. Our work in it is replaced only on request, and the user's never.

A command that trains goes through these steps:

    folder = RunFolder(out, MODEL_TYPE, NAMES_THAT_IT_WRITES)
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

from hsk_hf.config import FORMAT_VERSION, TokenizerConfig
from hsk_hf.errors import InputError, WriteError
from hsk_hf.io.files import LOCK, explaining_failed_writes, locked, set_mode, user_path
from hsk_hf.model.base import Base
from hsk_hf.saving.folders import (
    CLASSIFIER_FILES,
    RECORD,
    Record,
    checkpoints,
    claim,
    last_whole_checkpoint,
    model_type,
    numbered_folders,
)
from hsk_hf.saving.legacy import pretraining_of
from hsk_hf.saving.locations import CONFIG


class RunFolder:
    """`kind` and `files` say what the run will write, so that a clash shows before the work."""

    def __init__(
        self, path: str | os.PathLike, kind: str = "hsk", files: Sequence[str] = CLASSIFIER_FILES
    ) -> None:
        self.path = user_path(path)
        self.staging = self.path / "_finishing"
        self.scratch = self.staging / "scratch"  # For work that all processes read.
        self._backup = self.staging / "replaced"
        self._earlier = self.path / "_earlier-checkpoint"
        self._kind, self._planned = kind, files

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
        conflict = f"another run is using {self.path}; name another folder"
        with explaining_failed_writes(self.path), locked(self.path, conflict):
            self._restore()
            self._check(resume, overwrite)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def unfinished_format(self) -> int:
        """The format of the release that began the run which can be resumed here, or today's."""
        run = Record.read(self.path).unfinished
        if run is None or last_whole_checkpoint(self.path) is None:
            return FORMAT_VERSION
        return int(run.get("format", 2 if "base" in run else 1))

    def pretraining_start(self, base: Base) -> tuple[Base, TokenizerConfig]:
        """Return the package's `base` and the tokenizer as the unfinished run here knew them."""
        return pretraining_of(Record.read(self.path).unfinished or {}, base)

    def adopt_earlier_checkpoint(self) -> Path | None:
        """Return the checkpoint of a run that an earlier release began here, if there is one.

        It is set aside, as the start of a new run, until that run has ended.
        """
        version, checkpoint = self.unfinished_format, last_whole_checkpoint(self.path)
        if checkpoint and version < FORMAT_VERSION:
            for unmarked in numbered_folders(self.path) if version == 1 else ():
                if model_type(unmarked) == "hsk" and unmarked not in checkpoints(self.path):
                    claim(unmarked)  # That release left half a checkpoint so.
            if not self._earlier.exists():
                checkpoint.rename(self._earlier)
            self._clear()
        return self._earlier if self._earlier.exists() else None

    def begin(self, settings: dict[str, Any], resume: bool) -> Path | None:
        """Return the checkpoint to resume from, if there is one and the run is the same."""
        record = Record.read(self.path)
        checkpoint = last_whole_checkpoint(self.path) if resume else None
        if checkpoint is None:
            if not resume:
                shutil.rmtree(self._earlier, ignore_errors=True)
            self._clear()
            Record(record.files, settings).write(self.path)
            return None
        if (before := record.unfinished) is None:
            raise InputError(f"{checkpoint} was not made by this command; pass --overwrite alone")
        if changed := [name for name in before if before[name] != settings.get(name)]:
            raise InputError(f"cannot resume {self.path} with other {', '.join(changed)}")
        shutil.rmtree(self.staging, ignore_errors=True)
        return checkpoint

    def publish(self) -> None:
        """Move the staged model in. If any file cannot be moved, the old model is put back."""
        staged = [file for file in self.staging.iterdir() if file.is_file()]
        names, record = sorted(file.name for file in staged), Record.read(self.path)
        self._refuse_to_replace(names, record, "move it away, and run again with --resume")
        Record(sorted({*record.files, *names}), record.unfinished).write(self.path)
        new_file_mode = (self.path / RECORD).stat().st_mode  # safetensors ignores the umask.
        self._backup.mkdir()
        try:
            # A folder without a config does not load, so that goes out first and comes in last.
            for name in sorted(record.files, key=CONFIG.__ne__):
                (self.path / name).replace(self._backup / name)
            for file in sorted(staged, key=lambda file: file.name == CONFIG):
                old = self._backup / file.name
                set_mode(file, old.stat().st_mode if old.exists() else new_file_mode)
                file.replace(self.path / file.name)
        except OSError as error:
            advice = "close the programs that use it, and run again with --resume"
            raise WriteError(
                f"cannot replace the model in {self.path} ({error}); {advice}"
            ) from error
        finally:
            self._restore()
        Record(names).write(self.path)
        shutil.rmtree(self._earlier, ignore_errors=True)
        self._clear()

    def _restore(self) -> None:
        """Undo a `publish` that failed or was killed before the new config was in place."""
        if (self._backup / CONFIG).exists() and not (self.path / CONFIG).exists():
            for file in sorted(self._backup.iterdir(), key=lambda file: file.name == CONFIG):
                file.replace(self.path / file.name)

    def _check(self, resume: bool, overwrite: bool) -> None:
        record = Record.read(self.path)
        if CONFIG in record.files and (kind := model_type(self.path)) not in (None, self._kind):
            raise InputError(
                f"{self.path} holds a model of type {kind!r}, and this command writes "
                f"{self._kind!r}; name another folder"
            )
        is_ours = record.unfinished is not None or record.files
        if resume and not is_ours and any(entry.name != LOCK for entry in self.path.iterdir()):
            raise InputError(f"{self.path} holds no run of hsk to resume; leave out --resume")
        names = [
            *self._planned,
            *([self.staging.name, self._earlier.name] if record.unfinished is None else []),
        ]
        self._refuse_to_replace(names, record, "move it away, or name another folder")
        if overwrite or (resume and (record.unfinished is not None or self.is_finished)):
            return
        if last_whole_checkpoint(self.path) or self._earlier.exists():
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
