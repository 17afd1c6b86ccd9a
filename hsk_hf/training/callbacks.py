"""What the trainer sets right before a run, and before each step."""

import zlib
from collections.abc import Callable
from typing import Any

import torch
from transformers import TrainerCallback

from hsk_hf.training import ratio


class RunStart(TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        sample = ratio.ratio_sample(kwargs["train_dataloader"].dataset)
        ratio.set_target_ratio(kwargs["model"].hsk, sample, args.target_ratio)


class StepStart(TrainerCallback):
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


class BestOfSecondPhase(TrainerCallback):
    """Forgets the warm-up's best checkpoint, whose policy is untrained."""

    def __init__(self, policy_start: Callable[[], int]) -> None:
        self._policy_start = policy_start

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step == self._policy_start():
            state.best_metric = state.best_global_step = state.best_model_checkpoint = None
