"""The folder of a run. Work in it is replaced only on request, and only by finished work."""

import json
import shutil
from pathlib import Path
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.training.checkpoints import checkpoints, last_whole_checkpoint


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # The Hub's uploads skip names that begin with an underscore.
        self._settings = path / "_run.json"
        self.staging = path / "_finishing"

    @property
    def is_finished(self) -> bool:
        return (self.path / "config.json").exists() and not self._settings.exists()

    def check(self, resume: bool, overwrite: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        if overwrite or (resume and (self.is_finished or self._settings.exists())):
            return
        if not resume and last_whole_checkpoint(self.path):
            raise InputError(f"{self.path} holds an unfinished run; pass --resume or --overwrite")
        for name in ("config.json", "README.md", "vocab.txt"):
            if (self.path / name).exists():
                what = "a finished model" if name == "config.json" else f"a {name}"
                raise InputError(f"{self.path} holds {what}; pass --overwrite to replace it")

    def begin(self, settings: dict[str, Any], resume: bool) -> Path | None:
        """Return the checkpoint to resume from, if there is one and the run is the same."""
        checkpoint = last_whole_checkpoint(self.path) if resume else None
        if checkpoint is not None:
            if not self._settings.exists():
                raise InputError(f"{checkpoint} was not made by hsk train; pass --overwrite")
            before = json.loads(self._settings.read_text(encoding="utf-8"))
            if changed := [name for name in before if before[name] != settings.get(name)]:
                raise InputError(f"cannot resume {self.path} with other {', '.join(changed)}")
            return checkpoint
        self.path.mkdir(parents=True, exist_ok=True)
        self._clear()
        self._settings.write_text(json.dumps(settings), encoding="utf-8")
        return None

    def publish(self) -> None:
        """Move the staged model in. Without its config, which goes last, it does not load."""
        (self.path / "config.json").unlink(missing_ok=True)
        for file in sorted(self.staging.iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(self.path / file.name)
        self._settings.unlink()
        self._clear()

    def _clear(self) -> None:
        for folder in (*checkpoints(self.path), self.staging):
            shutil.rmtree(folder, ignore_errors=True)
