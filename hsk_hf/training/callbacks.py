"""The callback that takes a run through its two phases."""

import zlib
from typing import Any

import torch
from transformers import TrainerCallback

from hsk_hf.training import ratio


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
