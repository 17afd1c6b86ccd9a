"""The classifier's loss, and the policy's reward and gradient."""

import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.tokens.batches import NO_LABEL


def targets(
    labels: Tensor, classes: int, teacher_logits: Tensor | None, weight: float, temperature: float
) -> Tensor:
    """[texts, classes]. A row with neither a label nor a teacher is all zeros."""
    labelled = (labels != NO_LABEL)[:, None]
    hard = functional.one_hot(labels.long().clamp(min=0), classes).float() * labelled
    if teacher_logits is None:
        return hard
    soft = (teacher_logits.float() / temperature).softmax(-1)
    return torch.where(labelled, hard.lerp(soft, weight), soft)


def classification_loss(
    log_probs: Tensor, wanted: Tensor, spread: Tensor, smoothing: float
) -> Tensor:
    """Cross-entropy over the rows that have a target, smoothed towards `spread`."""
    has_target = wanted.sum(-1, keepdim=True)
    smoothed = wanted.lerp(spread * has_target, smoothing)
    return -(smoothed * log_probs).sum() / has_target.sum().clamp(min=1)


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
