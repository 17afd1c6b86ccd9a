"""ID-LSTM and HS-LSTM (Zhang, Huang and Zhao 2018), trained by policy gradient.

As in their paper, the classifier is trained first, then the policy alone, then both.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.training.objectives import reinforce
from scripts.experiments.baselines.networks import HIDDEN_SIZE, Batch, Network

ROLLOUTS = 4
POLICY_STARTS, JOINT_STARTS = 0.5, 0.6


class Episode(NamedTuple):
    logits: Tensor
    actions: Tensor  # [texts, length]
    log_prob: Tensor  # [texts], of all the actions that the policy chose.


class Structured(Network):
    """One yes or no per token, from a logistic policy over the LSTMs' state."""

    ready_after = JOINT_STARTS

    def __init__(self, vectors: Tensor, labels: int, state_size: int) -> None:
        super().__init__(vectors, HIDDEN_SIZE, labels)
        self.words = nn.LSTMCell(vectors.shape[1], HIDDEN_SIZE)
        self.policy = nn.Linear(state_size, 1)

    def play(self, vectors: Tensor, batch: Batch, given: Tensor | None = None) -> Episode:
        """Read the texts, with the `given` actions or else the policy's."""
        raise NotImplementedError

    def warm_up_actions(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def structure_reward(self, actions: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError

    def act(self, *state: Tensor) -> tuple[Tensor, Tensor]:
        """Sample in training; otherwise take the likelier action. Also gives its log-chance."""
        logit = self.policy(torch.cat(state, -1).detach())[:, 0]
        yes = torch.rand_like(logit) < logit.sigmoid() if self.training else logit > 0
        return yes, functional.logsigmoid(torch.where(yes, logit, -logit))

    def forward(self, batch: Batch) -> Tensor:
        return self.play(self.embed(batch), batch).logits

    def loss(self, batch: Batch, labels: Tensor, progress: float) -> Tensor:
        vectors = self.embed(batch)
        if progress < POLICY_STARTS:
            logits = self.play(vectors, batch, self.warm_up_actions(batch)).logits
            return functional.cross_entropy(logits, labels)
        copies = {
            name: batch[name].repeat(ROLLOUTS, 1) for name in ("attention_mask", "eojeol_ends")
        }
        self.head.eval()  # A text's rollouts must differ only in their actions.
        episode = self.play(vectors.repeat(ROLLOUTS, 1, 1), copies)
        self.head.train()
        losses = functional.cross_entropy(episode.logits, labels.repeat(ROLLOUTS), reduction="none")
        rewards = self.structure_reward(episode.actions, copies) - losses
        loss = reinforce(rewards.view(ROLLOUTS, -1), episode.log_prob.view(ROLLOUTS, -1))
        return loss if progress < JOINT_STARTS else loss + losses.mean()


def _choose(flags: Tensor, new: tuple[Tensor, ...], old: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(torch.where(flags[:, None], a, b) for a, b in zip(new, old, strict=True))


class IDLSTM(Structured):
    """An action deletes a token, which leaves the LSTM's state as it was."""

    def __init__(self, vectors: Tensor, labels: int) -> None:
        super().__init__(vectors, labels, 2 * HIDDEN_SIZE + vectors.shape[1])

    def warm_up_actions(self, batch: Batch) -> Tensor:
        return torch.zeros_like(batch["attention_mask"], dtype=torch.bool)

    def structure_reward(self, actions: Tensor, batch: Batch) -> Tensor:
        return 0.25 * actions.sum(1) / batch["attention_mask"].sum(1).clamp(min=1)

    def play(self, vectors: Tensor, batch: Batch, given: Tensor | None = None) -> Episode:
        state: tuple[Tensor, ...] = (vectors.new_zeros(len(vectors), HIDDEN_SIZE),) * 2
        actions, log_prob = [], vectors.new_zeros(len(vectors))
        for at, vector in enumerate(vectors.unbind(1)):
            real = batch["attention_mask"][:, at].bool()
            deleted, chance = self.act(*state, vector) if given is None else (given[:, at], 0)
            state = _choose(real & ~deleted, self.words(vector, state), state)
            actions.append(real & deleted)
            log_prob = log_prob + chance * real
        return Episode(self.head(state[0]), torch.stack(actions, 1), log_prob)


class HSLSTM(Structured):
    """An action ends a phrase: a second LSTM reads it, and the first starts afresh.

    As in HS-K, a phrase can end only where an eojeol does, and lengths count eojeols.
    """

    def __init__(self, vectors: Tensor, labels: int) -> None:
        super().__init__(vectors, labels, 4 * HIDDEN_SIZE)
        self.phrases = nn.LSTMCell(HIDDEN_SIZE, HIDDEN_SIZE)

    def warm_up_actions(self, batch: Batch) -> Tensor:
        """Phrases about as long as the square root of the text's length."""
        ends = batch["eojeol_ends"]
        return ends.cumsum(1) % ends.sum(1, keepdim=True).sqrt().round().clamp(min=1) == 0

    def structure_reward(self, actions: Tensor, batch: Batch) -> Tensor:
        ratio = actions.sum(1).clamp(min=1) / batch["eojeol_ends"].sum(1).clamp(min=1)
        return -0.5 * (ratio + 0.1 / ratio)

    def play(self, vectors: Tensor, batch: Batch, given: Tensor | None = None) -> Episode:
        fresh: tuple[Tensor, ...] = (vectors.new_zeros(len(vectors), HIDDEN_SIZE),) * 2
        word = phrase = fresh
        lengths = batch["attention_mask"].sum(1)
        actions, log_prob = [], vectors.new_zeros(len(vectors))
        for at, vector in enumerate(vectors.unbind(1)):
            word = self.words(vector, word)
            final = lengths == at + 1
            free = batch["eojeol_ends"][:, at].bool() & ~final
            wanted, chance = self.act(*phrase, *word) if given is None else (given[:, at], 0)
            ends = final | (free & wanted)
            phrase = _choose(ends, self.phrases(word[0], phrase), phrase)
            word = _choose(ends, fresh, word)
            actions.append(ends)
            log_prob = log_prob + chance * free
        return Episode(self.head(phrase[0]), torch.stack(actions, 1), log_prob)
