"""Checkpoints that are whole and our own, and one more of them when the user presses Ctrl-C."""

import contextlib
import hashlib
import re
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from transformers import TrainerCallback

from hsk_hf.errors import InputError
from hsk_hf.saving.ownership import read_object
from hsk_hf.saving.writing import write_json

# It marks a checkpoint as ours. Until the checkpoint is whole, it holds `_UNSEALED`.
MANIFEST = "manifest.json"
_UNSEALED = {"hsk": "unsealed"}


def claim(checkpoint: Path) -> None:
    """Mark a checkpoint before it is written, so that half of one can be cleared away."""
    checkpoint.mkdir(parents=True, exist_ok=True)
    write_json(checkpoint / MANIFEST, _UNSEALED)


def seal(checkpoint: Path) -> None:
    """List the files with their digests. Only a checkpoint that matches its list is trusted."""
    files = (file for file in checkpoint.iterdir() if file.is_file() and file.name != MANIFEST)
    write_json(checkpoint / MANIFEST, {file.name: _digest(file) for file in files})


def is_whole(checkpoint: Path) -> bool:
    digests = read_object(checkpoint / MANIFEST)
    try:
        return bool(digests) and all(_digest(checkpoint / n) == digests[n] for n in digests)
    except OSError:
        return False


def numbered_folders(folder: Path) -> list[Path]:
    """Everything that is named like a checkpoint, whoever made it. The highest step first."""
    found = (path for path in folder.glob("checkpoint-*") if _step(path) is not None)
    return sorted(found, key=lambda path: _step(path) or 0, reverse=True)


def checkpoints(folder: Path) -> list[Path]:
    """Those that we wrote. The highest step first."""
    return list(filter(_is_ours, numbered_folders(folder)))


def last_whole_checkpoint(folder: Path) -> Path | None:
    return next(filter(is_whole, checkpoints(folder)), None)


def _step(checkpoint: Path) -> int | None:
    match = re.fullmatch(r"checkpoint-([1-9][0-9]*)", checkpoint.name)
    return int(match[1]) if match else None


def _is_ours(checkpoint: Path) -> bool:
    manifest = read_object(checkpoint / MANIFEST)
    is_sealed = re.fullmatch("[0-9a-f]{64}", str(manifest.get("trainer_state.json")))
    return manifest == _UNSEALED or bool(is_sealed)


def _current(args: Any, state: Any) -> Path:
    return Path(args.output_dir, f"checkpoint-{state.global_step}")


def _claim_if_saving(args: Any, state: Any, control: Any) -> None:
    if control.should_save and args.should_save and not state.is_hyper_param_search:
        claim(_current(args, state))


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class OwnCheckpoints(TrainerCallback):
    """Seals each checkpoint, and applies `save_total_limit` to ours alone.

    The stock trainer would delete or overwrite whatever is named `checkpoint-*`. It is left to do
    so in a search for hyperparameters, whose trials get folders of their own.
    """

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self._limit: int | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_hyper_param_search:
            return
        coming = range(state.global_step + 1, state.max_steps + 1)
        for path in numbered_folders(Path(args.output_dir)) if args.should_save else ():
            is_empty = path.is_dir() and not any(path.iterdir())
            if _step(path) in coming and not (_is_ours(path) or is_empty):
                raise InputError(
                    f"{path} was not written by hsk, and this run may need its name; "
                    "move it away, or name another folder"
                )
        self._limit, args.save_total_limit = args.save_total_limit or self._limit, None

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        _claim_if_saving(args, state, control)

    on_epoch_end = on_step_end

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._accelerator.wait_for_everyone()
        if args.should_save and not state.is_hyper_param_search:
            seal(_current(args, state))
            self._rotate(args, [_current(args, state), state.best_model_checkpoint])

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_hyper_param_search:
            return
        self._accelerator.wait_for_everyone()  # Each process loads the best checkpoint.
        if args.should_save and state.best_model_checkpoint:
            self._rotate(args, [state.best_model_checkpoint])
        args.save_total_limit, self._limit = self._limit, None

    def _rotate(self, args: Any, needed: list[Any]) -> None:
        if not self._limit or self._limit < 0:
            return
        kept = {Path(path).name for path in needed if path}
        others = [path for path in checkpoints(Path(args.output_dir)) if path.name not in kept]
        # By age, since an earlier run in the same folder may have come further.
        others.sort(key=lambda path: (path / MANIFEST).stat().st_mtime_ns, reverse=True)
        for path in others[max(self._limit - len(kept), 0) :]:
            shutil.rmtree(path, ignore_errors=True)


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
            _claim_if_saving(args, state, control)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._stopping:
            self._accelerator.wait_for_everyone()
            raise KeyboardInterrupt
