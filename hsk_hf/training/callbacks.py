"""The trainer's callbacks: its two phases, checkpoints, Ctrl-C, progress and uploads."""

import contextlib
import shutil
import signal
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from huggingface_hub import HfApi
from torch import Tensor
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback
from transformers.trainer_utils import HubStrategy

from hsk_hf.errors import InputError
from hsk_hf.saving.folders import (
    MANIFEST,
    checkpoints,
    claim,
    is_ours,
    numbered_folders,
    seal,
    step_of,
)
from hsk_hf.saving.hub import create_repository, upload
from hsk_hf.training import ratio
from hsk_hf.training.card import write_card


class Phases(TrainerCallback):
    """Sets the target ratio when a run begins, and prepares each step of its two phases."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        ratio.set_target_ratio(kwargs["model"].hsk, self._trainer.ratio_sample, args.target_ratio)

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # Each process samples its own rollouts, and a resumed run samples the same ones again.
        # `torch.manual_seed` would spend milliseconds on the devices that are not there.
        generator: Any = torch.default_generator if args.device.type == "cpu" else torch
        generator.manual_seed(
            zlib.crc32(f"{args.seed} {state.global_step} {args.process_index}".encode())
        )
        # AdaBelief counts steps even for a group without gradients. It would then skip its bias
        # correction, and the policy's first updates would be many times too large.
        optimizer = kwargs["optimizer"]
        for group in optimizer.param_groups:
            if "step" in group and not any(optimizer.state.get(p) for p in group["params"]):
                group["step"] = 0
        # The warm-up's best checkpoint has an untrained policy, and must not be chosen.
        if state.global_step == self._trainer.policy_start:
            state.best_metric = state.best_global_step = state.best_model_checkpoint = None

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """Early stopping in the warm-up ends only that. The log tells resumed runs so, too."""
        is_warm_up = self._trainer.is_in_train and state.global_step <= self._trainer.policy_start
        if control.should_training_stop and is_warm_up and state.global_step < state.max_steps:
            control.should_training_stop = False
            state.log_history[-1]["ends_warm_up"] = True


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


SHOWN = (
    *("loss", "accuracy", "macro_f1", "micro_f1", "pearson", "reward", "phrase_ratio"),
    *("policy_entropy", "kl"),
)
SHOWN_LINES = 10


class Means:
    """Ratios of sums. They stay on the device until they are logged."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}

    def add(self, name: str, values: Tensor, weights: Tensor) -> None:
        pair = torch.stack([values.detach().sum().float(), weights.sum().float()])
        self._sums[name] = self._sums.get(name, 0) + pair

    def take(self, accelerator: Accelerator) -> dict[str, float]:
        """Return the means over all processes, and start again."""
        sums, self._sums = self._sums, {}
        pairs = {name: accelerator.reduce(pair, "sum").tolist() for name, pair in sums.items()}
        return {name: total / weight for name, (total, weight) in pairs.items() if weight}


class Progress(ProgressCallback):
    """The stock bar where there is a terminal, and a few short lines on standard error."""

    _last_line = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.current_step = self._last_line = state.global_step
        if state.is_world_process_zero:
            self.training_bar = tqdm(
                desc="Training",
                total=state.max_steps,
                initial=state.global_step,
                unit="step",
                disable=None,
            )

    def on_prediction_step(self, *args: Any, **kwargs: Any) -> None:
        if sys.stderr.isatty():
            super().on_prediction_step(*args, **kwargs)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        prefix = "eval_" if "eval_loss" in logs else ""
        shown = [f"{name} {logs[prefix + name]:.3f}" for name in SHOWN if prefix + name in logs]
        if not prefix:
            is_early = state.global_step - self._last_line < state.max_steps / SHOWN_LINES
            if is_early and state.global_step < state.max_steps:
                return
            self._last_line = state.global_step
        if state.is_world_process_zero and shown:
            stage = "validation" if prefix else ("warm-up", "policy gradient")[logs["phase"] - 1]
            tqdm.write(f"step {state.global_step}, {stage}: {', '.join(shown)}", file=sys.stderr)


def push_trainer(
    trainer: Any,
    commit_message: str | None = "End of training",
    blocking: bool = True,
    token: str | None = None,
    revision: str | None = None,
    private: bool | None = None,
    **card: Any,
) -> Any:
    """`Trainer.push_to_hub`, but from a fresh folder that holds only the model and its card."""
    args = trainer.args
    trainer.callback_handler.on_push_begin(args, trainer.state, trainer.control)
    trainer.save_model(_internal_call=True)
    if not trainer.is_world_process_zero():
        return None
    name = trainer.hub_model_id or args.hub_model_id or Path(args.output_dir).absolute().name
    private = args.hub_private_repo if private is None else private
    trainer.hub_model_id = create_repository(name, private, token or args.hub_token)
    card.setdefault("model_name", trainer.hub_model_id.rpartition("/")[2])
    trainer.create_model_card(**card)
    scratch = tempfile.TemporaryDirectory()
    trainer.model.save_pretrained(scratch.name)
    if trainer.processing_class is not None:
        trainer.processing_class.save_pretrained(scratch.name)
    write_card(Path(scratch.name), trainer, **card)

    def send() -> Any:
        with scratch:
            folder = Path(scratch.name)
            return upload(
                folder,
                [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")],
                trainer.hub_model_id,
                commit_message or "Upload model",
                token=token or args.hub_token,
                revision=revision or args.hub_revision,
            )

    return send() if blocking else HfApi().run_as_future(send)


class PushOnSave(TrainerCallback):
    """Takes over the `hub_strategy`s under which the stock trainer uploads all of `output_dir`."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._strategy = HubStrategy.END

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.hub_strategy != HubStrategy.END:
            self._strategy, args.hub_strategy = args.hub_strategy, HubStrategy.END

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.push_to_hub and self._strategy != HubStrategy.END:
            self._trainer.push_to_hub(f"Training in progress, step {state.global_step}")

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        args.hub_strategy, self._strategy = self._strategy, HubStrategy.END
