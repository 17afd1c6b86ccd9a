"""Running means of the training statistics, and their display."""

import sys
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor
from tqdm.auto import tqdm
from transformers import ProgressCallback

SHOWN = (
    *("loss", "accuracy", "macro_f1", "micro_f1", "pearson", "reward", "phrase_ratio"),
    *("policy_entropy", "kl", "kept"),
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
