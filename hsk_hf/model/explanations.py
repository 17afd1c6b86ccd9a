"""The policy's second action: keep a unit as evidence, or drop it.

A unit is an eojeol, or a predicate with the negators and auxiliaries that are bound to it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.model.heads import pick
from hsk_hf.model.packing import Groups
from hsk_hf.model.tasks.base import Task

if TYPE_CHECKING:
    from hsk_hf.model.hsk import ClassifierState

DEFAULT_SHARE = 0.4
# By default a long document, too, gets no more eojeols than a person would care to read.
DEFAULT_MOST = 40
# Where the policy starts: the weights of a unit's own support, its neighbours' and its phrase's.
START = (2.0, 0.5, 0.5, 0.5)
START_BIAS = -0.7  # Samples then keep about as much as answers do.


def support_features(support: Tensor, texts: Groups, phrases: Groups) -> Tensor:
    """Return each unit's support, its neighbours' and its phrase's, scaled within its text.

    `support` is [units, labels], and the result [units, labels, len(START)].
    """
    spread = (texts.sum(support.square()) / texts.sizes[:, None]).sqrt().clamp(min=1e-9)
    own = support / spread[texts.index]
    of_phrase = (phrases.sum(own) / phrases.sizes[:, None])[phrases.index]
    return torch.stack([own, texts.shift(own, -1), texts.shift(own, 1), of_phrase], -1)


def smoothed(features: Tensor) -> Tensor:
    return (features * features.new_tensor(START)).sum(-1)


def starting_logits(features: Tensor, texts: Groups) -> Tensor:
    """The untrained policy's."""
    scores = smoothed(features)
    means = texts.sum(scores) / texts.sizes[:, None]
    return scores - means[texts.index] + START_BIAS


class EvidencePolicy(nn.Module):
    """How far to depart from the starting logits. `score` starts at zero."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.word = nn.Linear(config.hidden_size, config.evidence_size)
        self.support = nn.Linear(len(START), config.evidence_size)
        self.score = nn.Linear(config.evidence_size, 1)

    def forward(self, features: Tensor, units: Tensor) -> Tensor:
        hidden = self.word(units)[:, None] + self.support(features.to(self.support.weight.dtype))
        return self.score(hidden.relu())[..., 0].float()


class Selections:
    """A distribution over which units are kept, from a logit for each."""

    def __init__(self, logits: Tensor, texts: Groups) -> None:
        self.logits, self._texts = logits, texts

    def sample(self, count: int) -> Tensor:
        """[count, units], true where one is kept."""
        draws = torch.rand(count, len(self.logits), device=self.logits.device)
        return draws < self.logits.sigmoid()

    def log_prob(self, kept: Tensor) -> Tensor:
        """[count, texts]."""
        return self._texts.sum(functional.logsigmoid(self.logits * (2 * kept - 1)).T).T


def best_evidence(
    logits: Tensor, helps: Tensor, sizes: Tensor, texts: Groups, share: float | None
) -> Tensor:
    """[units, labels]: a text's best unit, and the next that help, up to `share` of its eojeols."""
    budget = (texts.sum(sizes.float()) * (share or DEFAULT_SHARE) + 1e-4).floor()
    budget = budget if share else budget.clamp(max=DEFAULT_MOST)
    # Padding is zero, and must come last.
    order = texts.pad(logits.clamp(-100, 100) + 400 * helps + 101).argsort(dim=1, descending=True)
    ranks, padded = order.argsort(dim=1), texts.pad(sizes[:, None].float().expand_as(logits))
    spent = texts.unpad(padded.gather(1, order).cumsum(1).gather(1, ranks))
    return (texts.unpad(ranks) == 0) | (helps & (spent <= budget[texts.index, None]))


# Past this many tokens times labels, only the labels that come close are explained.
MAX_SHARES, CLOSE_LABELS = 2**24, 32


def deletion_importance(state: ClassifierState, task: Task, columns: Tensor | None) -> Tensor:
    """Return [phrases]: how far the answer's log-odds would fall without each phrase."""
    logits = pick(state.logits, columns)[state.phrases.texts.index]
    rest = sum(head.without(state.phrases.tokens, columns) for head in state.heads)
    rest, favoured = rest + pick(state.bias[None], columns), logits.argmax(-1)
    return task.margin(logits, favoured) - task.margin(rest, favoured)


# The definitions that a config's `importance` can name.
IMPORTANCE: dict[str, Callable[..., Tensor]] = {"deletion": deletion_importance}


@torch.no_grad()
def importance(state: ClassifierState, task: Task, definition: str) -> Tensor:
    """Return [texts, length], with each phrase's importance at its last token."""
    values = IMPORTANCE[definition](state, task, _close_labels(state, task))
    tokens = state.phrases.tokens
    zeros = values.new_zeros(tokens.index.shape[0])
    return state.tokens.layout.unpack(zeros.index_copy(0, tokens.last, values))


def units_of(state: ClassifierState) -> tuple[Groups, Groups]:
    """Return the eojeols by what evidence keeps or drops as one, and those units by text."""
    units = state.tokens.batch.units
    return units, Groups(state.tokens.layout.text_eojeols.ends[units.last])


def keep_logits(
    state: ClassifierState,
    task: Task,
    policy: EvidencePolicy | None,
    targets: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the evidence policy's logits, and the features from which they come.

    The logits are [units, 1 or labels]. In training, the answer is the one in `targets`.
    """
    units, texts = units_of(state)
    eojeols = state.tokens.layout.eojeols
    tokens = Groups(state.tokens.layout.on_last_tokens(units.ends))
    with torch.no_grad():
        columns = _close_labels(state, task) if targets is None else None
        logits = pick(state.logits, columns)[texts.index]
        wanted = logits if targets is None else targets[texts.index]
        shares = tokens.sum(token_shares(state, columns))
        support = task.support(shares, logits, wanted.argmax(-1), state.bias)
        if targets is not None:
            support = task.target_support(support, wanted)[:, None]
        phrases = Groups(state.phrases.tokens.ends[eojeols.last[units.last]] | texts.ends)
        features = support_features(support, texts, phrases)
        start = starting_logits(features, texts)
    if policy is None:
        return start, features
    vectors = tokens.sum(state.tokens.vectors.detach()).div_(tokens.sizes[:, None])
    departure = texts.in_parts(lambda rows, _: policy(features[rows], vectors[rows]), reach=0)
    return start + departure, features


@torch.no_grad()
def evidence_mask(
    state: ClassifierState,
    task: Task,
    policy: EvidencePolicy | None,
    share: float | None,
    is_supporting: bool,
) -> Tensor:
    """Return [texts, length], or [texts, length, labels]: 1 at each token of the evidence."""
    layout, (units, texts) = state.tokens.layout, units_of(state)
    logits, features = keep_logits(state, task, policy)
    helps = (features[..., 0] if is_supporting else smoothed(features)) > 0
    kept = best_evidence(logits, helps, units.sizes, texts, share)
    kept = kept & helps if is_supporting else kept
    marks = layout.unpack(kept[units.index[layout.eojeols.index]].long().T).permute(1, 2, 0)
    return marks if task.evidence_per_label else marks[..., 0]


def token_shares(state: ClassifierState, columns: Tensor | None) -> Tensor:
    """Return [tokens, columns], which add up to each text's logits without the bias."""
    return torch.stack([head.shares(columns) for head in state.heads]).sum(0)


def _close_labels(state: ClassifierState, task: Task) -> Tensor | None:
    labels = state.logits.shape[1]
    if torch.compiler.is_exporting() or task.evidence_per_label or labels <= CLOSE_LABELS:
        return None
    is_large = len(state.tokens.vectors) * labels > MAX_SHARES
    return state.logits.topk(CLOSE_LABELS).indices.unique() if is_large else None
