"""The classifier's loss, and the policy's rewards and gradient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsk_hf.model.batches import Example
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import TargetStats, Task
from hsk_hf.text.morphology import BOUND, ENDING, HEAD, Ending, Head
from hsk_hf.training.arguments import HSKTrainingArguments


class Targets(NamedTuple):
    values: Tensor  # [texts, outputs]
    known: Tensor  # [texts]: whether a label or a teacher gave any.


@dataclass
class Objective:
    """A task with the settings of `HSKTrainingArguments`, and what its training labels are like."""

    task: Task
    stats: TargetStats
    args: HSKTrainingArguments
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
        found = task.target_stats(values[known] if known.any() else values)
        stats = TargetStats(*(one.to(model.logit_bias.device) for one in found))
        if is_new:
            model.set_head(model.lexicon, *task.start(stats), model.probe)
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

    def evidence_rewards(self, output: Any, targets: Targets) -> Tensor:
        """The label's likelihood from the kept text, less a cost for its length and scattering."""
        costs = self.args.keep_cost * output.kept_share + self.args.scatter_cost * output.kept_spans
        likelihood = self.likelihood(output.kept_logits, targets) * self.task.reward_scale
        return likelihood - costs * targets.known


def length_reward(ratio: Tensor, target: float) -> Tensor:
    """The paper's f(x) = 1.2x + 0.1/x, moved to any target and subtracted, so it peaks there."""
    return -(0.1 / target**2 * ratio + 0.1 / ratio)


def advantages(rewards: Tensor) -> Tensor:
    """Subtract from [rollouts, texts] the mean reward of the text's other rollouts.

    Leaving a rollout out of its own baseline keeps the gradient unbiased. A lone rollout is
    compared with the other texts.
    """
    axis = 0 if len(rewards) > 1 else 1
    others = max(rewards.shape[axis] - 1, 1)
    return rewards - (rewards.sum(axis, keepdim=True) - rewards) / others


def reinforce(rewards: Tensor, log_probs: Tensor) -> Tensor:
    """A loss whose gradient estimates that of minus the expected reward."""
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
    model: Any, inputs: dict[str, Tensor], loss_of: Callable[[Tensor], Tensor], norm: float
) -> Tensor | None:
    """The change of each text's token vectors, of length `norm`, that most raises the loss.

    Pass the model without its DDP wrapper: no gradient of a weight is taken here.
    """
    if not norm:
        return None
    ids = inputs["input_ids"]
    probe = torch.zeros(*ids.shape, model.config.embedding_size, device=ids.device)
    # The pass that follows then drops the same tokens.
    with torch.random.fork_rng([ids.device] if ids.is_cuda else []):
        output = model(**inputs, perturbation=probe.requires_grad_(), output_importance=False)
        loss = loss_of(output.logits)
    (gradient,) = torch.autograd.grad(loss, probe)
    return gradient * (norm / gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12))


def drop_spaces(inputs: dict[str, Tensor], share: float) -> dict[str, Tensor]:
    """Join eojeols within sentences. Each text loses its own share, `share` on average."""
    if not share:
        return inputs
    ends = inputs["eojeol_ends"]
    draws = torch.rand(len(ends), 1 + ends.shape[1], device=ends.device)
    kept = draws[:, 1:] >= 2 * share * draws[:, :1]
    kept |= inputs["morphology"][..., ENDING] == Ending.SENTENCE
    return inputs | {
        name: inputs[name] * kept for name in ("eojeol_ends", "phrase_ends") if name in inputs
    }
