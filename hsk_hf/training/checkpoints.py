"""The trainer's checkpoints: sealed, rotated, and one more when the user presses Ctrl-C."""

import contextlib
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
from hsk_hf.saving.checkpoints import (
    MANIFEST,
    checkpoints,
    claim,
    is_ours,
    numbered_folders,
    seal,
    step_of,
)


def _current(args: Any, state: Any) -> Path:
    return Path(args.output_dir, f"checkpoint-{state.global_step}")


def _claim_if_saving(args: Any, state: Any, control: Any) -> None:
    if control.should_save and args.should_save and not state.is_hyper_param_search:
        claim(_current(args, state))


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
            if step_of(path) in coming and not (is_ours(path) or is_empty):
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
