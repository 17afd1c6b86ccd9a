"""Checkpoints that are whole, and one more of them when the user presses Ctrl-C."""

import contextlib
import hashlib
import json
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from transformers import TrainerCallback

MANIFEST = "manifest.json"


def seal(checkpoint: Path) -> None:
    """List the files with their digests. Only a checkpoint that matches its list is trusted."""
    digests = {file.name: _digest(file) for file in checkpoint.iterdir() if file.name != MANIFEST}
    (checkpoint / MANIFEST).write_text(json.dumps(digests), encoding="utf-8")


def is_whole(checkpoint: Path) -> bool:
    try:
        digests = json.loads((checkpoint / MANIFEST).read_text(encoding="utf-8"))
        return all(_digest(checkpoint / name) == digest for name, digest in digests.items())
    except (OSError, ValueError):
        return False


def checkpoints(folder: Path) -> list[Path]:
    """The newest first."""
    steps = {path: path.name.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*")}
    return sorted((path for path in steps if steps[path].isdecimal()), key=lambda p: -int(steps[p]))


def last_whole_checkpoint(folder: Path) -> Path | None:
    return next(filter(is_whole, checkpoints(folder)), None)


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class SaveOnInterrupt(TrainerCallback):
    """Ctrl-C lets the step end and saves a checkpoint. A second Ctrl-C stops at once."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self._presses = 0
        self._stopping = False

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        self._presses, self._stopping = 0, False
        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGINT, self._press)
                stack.callback(signal.signal, signal.SIGINT, previous)
            yield
        if self._presses:  # It came after the last step, whose checkpoint is saved.
            raise KeyboardInterrupt

    def _press(self, *_: Any) -> None:
        self._presses += 1
        if self._presses > 1:
            raise KeyboardInterrupt

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        presses = self._presses
        if self._accelerator.num_processes > 1:  # All must stop at the same step.
            mine = torch.tensor(presses, device=self._accelerator.device)
            presses = int(self._accelerator.reduce(mine, "sum"))
        if presses:
            self._stopping = control.should_save = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._stopping:
            self._accelerator.wait_for_everyone()
            raise KeyboardInterrupt
