"""Other ways to train the policy, for the ablation. None is in the package."""

from typing import Any

import torch
from torch import Tensor

from hsk_hf import HSKTrainer
from hsk_hf.model.tasks.base import NO_LABEL


class EntropyBonus(HSKTrainer):
    """Keeps the policy from settling early."""

    def policy_loss(self, output: Any, rewards: Tensor, inputs: Any) -> Tensor:
        return super().policy_loss(output, rewards, inputs) - 0.02 * output.entropy.mean()


class PhraseCredit(HSKTrainer):
    """A phrase also earns what its tokens add to the right label, over other rollouts."""

    def policy_loss(self, output: Any, rewards: Tensor, inputs: Any) -> Tensor:
        ends, given = output.rollout_ends, inputs["labels"]
        with torch.no_grad():
            self.model.eval()
            plain = {name: x for name, x in inputs.items() if name != "labels"}
            runs = [self.model(**plain, phrase_ends=cuts) for cuts in ends]
            self.model.train()
        signs = [(2 * (run.logits.argmax(-1) == given) - 1) * (given != NO_LABEL) for run in runs]
        earned = torch.stack([r.importance * s[:, None] for r, s in zip(runs, signs, strict=True)])
        phrase = ends.cumsum(-1) - ends

        def over_phrase(values: Tensor) -> Tensor:
            return torch.zeros_like(values).scatter_add(-1, phrase, values).gather(-1, phrase)

        per_token = over_phrase(earned) / over_phrase(torch.ones_like(earned))
        credit = over_phrase(per_token - per_token.mean(0))
        local = (credit * output.rollout_log_probs).sum(-1).mean()
        return super().policy_loss(output, rewards, inputs) - local


class UnseenRewards(HSKTrainer):
    """A fifth of the texts never train the classifier, and only they reward the policy."""

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if model.training:
            unseen = inputs["input_ids"].sum(-1) % 5 == 0
            self._hidden = inputs["labels"].masked_fill(~unseen, NO_LABEL)
            inputs = {**inputs, "labels": inputs["labels"].masked_fill(unseen, NO_LABEL)}
        return super().compute_loss(model, inputs, *args, **kwargs)

    def policy_loss(self, output: Any, rewards: Tensor, inputs: Any) -> Tensor:
        log_probs = (output.rollout_logits + self._objective.stats.mean.log()).log_softmax(-1)

        def likelihood(labels: Tensor) -> Tensor:
            return log_probs[:, range(len(labels)), labels.clamp(min=0)] * (labels != NO_LABEL)

        swapped = rewards - likelihood(inputs["labels"]) + 5 * likelihood(self._hidden)
        return super().policy_loss(output, swapped, inputs)
