"""The classifier's loss, and the policy's rewards and gradient."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers.utils import ModelOutput

from hsk_hf.model.batches import Example
from hsk_hf.model.hsk import Classifier, ClassifierState
from hsk_hf.model.packing import add_up
from hsk_hf.model.segmentations import Segmentations
from hsk_hf.model.tasks.base import TargetStats, Task
from hsk_hf.text.morphology import BOUND, ENDING, HEAD, Ending, Head
from hsk_hf.training.settings import HSKTrainingArguments


class Targets(NamedTuple):
    values: Tensor  # [texts, outputs]
    known: Tensor  # [texts]: whether a label or a teacher gave any.


@dataclass
class Objective:
    """A task with the settings of `HSKTrainingArguments`, and what its training labels are like."""

    task: Task
    stats: TargetStats
    args: Any  # Resolved, so that none is None.
    offset: float  # The config's `value_offset`.

    @classmethod
    def start(
        cls, model: Classifier, labels: np.ndarray, args: HSKTrainingArguments
    ) -> "Objective":
        """Also let a model whose head is untouched begin at the average answer."""
        task, config = model.task, model.config
        if is_new := model.network_scale == 1 and not model.logit_bias.any():
            config.value_offset = config.value_offset or task.value_offset(labels)
        values, known = task.targets(
            torch.from_numpy(labels), len(config.labels), config.value_offset
        )
        on_cpu = task.target_stats(values[known] if known.any() else values)
        stats = TargetStats(*(stat.to(model.logit_bias.device) for stat in on_cpu))
        if is_new:
            scale, bias = task.start(stats)
            model.network_scale.fill_(scale)
            model.logit_bias.copy_(bias)
        return cls(task, stats, args, config.value_offset)

    def targets(self, labels: Tensor, teacher_logits: Tensor | None = None) -> Targets:
        values, known = self.task.targets(labels, len(self.stats.mean), self.offset)
        if teacher_logits is None:
            return Targets(values, known)
        soft = self.task.teacher_targets(
            teacher_logits - self.offset, self.args.teacher_temperature
        )
        mixed = torch.where(known[:, None], values.lerp(soft, self.args.teacher_weight), soft)
        return Targets(mixed, torch.ones_like(known))

    def likelihood(self, logits: Tensor, targets: Targets) -> Tensor:
        """[..., texts]: log P(label), or zero for a text without one."""
        offsets = self.task.offsets(self.stats) * self.args.balance_classes
        return (
            self.task.log_likelihood(logits + offsets, targets.values, self.stats) * targets.known
        )

    def loss(self, logits: Tensor, targets: Targets) -> Tensor:
        smoothed = self.task.smooth(targets.values, self.stats, self.args.label_smoothing_factor)
        likelihood = self.likelihood(logits, Targets(smoothed, targets.known))
        return -likelihood.sum() / targets.known.sum().clamp(min=1)


@dataclass
class Rollouts(ModelOutput):
    """Segmentations sampled from the policy, and what each leads to.

    Args:
        rollout_logits: [rollouts, texts, labels], without a gradient.
        rollout_ends: [rollouts, texts, length], 1 at the last token of each phrase.
        rollout_log_probs: [rollouts, texts, length], each phrase's at its last token.
        entropy: [texts], of the policy.
        kl: [texts], from the policy to its prior.
    """

    rollout_logits: Tensor | None = None
    rollout_ends: Tensor | None = None
    rollout_log_probs: Tensor | None = None
    entropy: Tensor | None = None
    kl: Tensor | None = None


def sample_rollouts(model: Classifier, state: ClassifierState, count: int) -> Rollouts:
    """Sample `count` segmentations of each text, and classify all of them in one batch."""
    layout, (_, *logits) = state.tokens.layout, state.cuts
    policy, prior = (Segmentations(cast(Tensor, x), layout.window_eojeols.sizes) for x in logits)
    sampled = policy.sample(count)
    ends = layout.from_windows(sampled)
    with torch.no_grad():  # Only the network's head depends on the cuts.
        network = model.network_head(model.hsk.hierarchy(state.tokens.embeddings, ends, layout))
        linear = sum((head.logits for head in state.heads[1:]), state.bias)
    texts = layout.texts.index[layout.windows.last]
    return Rollouts(
        rollout_logits=network.logits.unflatten(0, (count, -1)) + linear,
        rollout_ends=layout.unpack(ends.long()),
        rollout_log_probs=layout.unpack(layout.from_windows(policy.log_prob(sampled))),
        entropy=add_up(policy.entropy(), texts, layout.texts.count),
        kl=add_up(policy.kl(prior), texts, layout.texts.count),
    )


def length_reward(ratio: Tensor, target: float) -> Tensor:
    """Equation 8: f(x) = 1.2x + 0.1/x, moved to any target and subtracted, so it peaks there."""
    return -(0.1 / target**2 * ratio + 0.1 / ratio)


def advantages(rewards: Tensor) -> Tensor:
    """Equation 10: subtract from [rollouts, texts] the mean reward of the text's other rollouts.

    Leaving a rollout out of its own baseline keeps the gradient unbiased. A lone rollout is
    compared with the other texts.
    """
    axis = 0 if len(rewards) > 1 else 1
    others = max(rewards.shape[axis] - 1, 1)
    return rewards - (rewards.sum(axis, keepdim=True) - rewards) / others


def reinforce(rewards: Tensor, log_probs: Tensor) -> Tensor:
    """Equation 3: a loss whose gradient estimates that of minus the expected reward."""
    return -(advantages(rewards.detach()) * log_probs).mean()


SMOOTHING, SHARPNESS = 0.5, 4.0


class Cohesion:
    """How much better the next eojeol's kind is guessed from this one's ending than from nothing.

    That is their pointwise mutual information, counted in the user's own texts.
    """

    def __init__(self, sample: Sequence[Example]) -> None:
        counts = np.full((len(Ending), len(Head)), SMOOTHING)
        for example in sample:
            words = np.asarray(example["morphology"])[np.asarray(example["eojeol_ends"]) > 0]
            np.add.at(counts, (words[:-1, ENDING], words[1:, HEAD] % BOUND), 1)
        joint = counts / counts.sum()
        gains = np.log(joint / joint.sum(0) / joint.sum(1, keepdims=True))
        self._gains = torch.from_numpy(gains).float()

    def best_logits(self) -> Tensor:
        """[ending, head]: the logits of a cut that this reward alone would lead to.

        Sampling would take thousands of steps to find them, so the policy starts there.
        """
        return -SHARPNESS * self._gains

    def rewards(self, inputs: dict[str, Tensor], ends: Tensor) -> Tensor:
        """[rollouts, texts]: the gain over the gaps that `ends` leaves inside a phrase."""
        rows, places = inputs["eojeol_ends"].nonzero(as_tuple=True)
        words = inputs["morphology"][rows, places].long()
        gains = self._gains.to(ends.device)[words[:, ENDING], words[:, HEAD].roll(-1) % BOUND]
        totals = torch.zeros(ends.shape[:2], device=ends.device)
        return totals.index_add(1, rows, gains * (1 - ends[:, rows, places]))


def worst_perturbation(
    model: Classifier, inputs: dict[str, Tensor], loss_of: Callable[[Tensor], Tensor], norm: float
) -> Tensor:
    """Return the change of each text's embeddings, of length `norm`, that most raises the loss.

    The result is [tokens, embedding_size]. No gradient of a weight is taken here, so pass the
    model without its DDP wrapper.
    """
    device = inputs["input_ids"].device
    # The pass that follows then drops the same tokens.
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        state = model(**inputs, output_importance=False, output_state=True).state
        loss = loss_of(state.logits)
    (gradient,) = torch.autograd.grad(loss, state.tokens.embeddings)
    gradient, texts = gradient[:, : model.config.embedding_size].float(), state.tokens.layout.texts
    lengths = texts.sum(gradient.square().sum(1, keepdim=True)).sqrt().clamp(min=1e-12)
    return gradient * norm / texts.spread(lengths)


def perturbed(model: Classifier, change: Tensor | None) -> AbstractContextManager[object]:
    """Within this block, the hierarchy reads the embeddings plus `change`. The policy does not."""
    if change is None:
        return nullcontext()
    padded = functional.pad(change, (0, model.hsk.embeddings.position_size))
    return model.hsk.hierarchy.register_forward_pre_hook(
        lambda _, inputs: (inputs[0] + padded, *inputs[1:])
    )
