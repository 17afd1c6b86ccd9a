"""From a batch's logits back to the phrases and the words that decided them."""

from collections.abc import Callable

import torch
from torch import Tensor

from hsk_hf.models.state import ClassifierState
from hsk_hf.models.tasks.base import Task
from hsk_hf.nn import evidence
from hsk_hf.nn.heads.interface import pick
from hsk_hf.nn.layout import Groups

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
    policy: evidence.EvidencePolicy | None,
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
        features = evidence.support_features(support, texts, phrases)
        start = evidence.starting_logits(features, texts)
    if policy is None:
        return start, features
    vectors = tokens.sum(state.tokens.vectors.detach()).div_(tokens.sizes[:, None])
    departure = texts.in_parts(lambda rows, _: policy(features[rows], vectors[rows]), reach=0)
    return start + departure, features


@torch.no_grad()
def evidence_mask(
    state: ClassifierState,
    task: Task,
    policy: evidence.EvidencePolicy | None,
    share: float | None,
    is_supporting: bool,
) -> Tensor:
    """Return [texts, length], or [texts, length, labels]: 1 at each token of the evidence."""
    layout, (units, texts) = state.tokens.layout, units_of(state)
    logits, features = keep_logits(state, task, policy)
    helps = (features[..., 0] if is_supporting else evidence.smoothed(features)) > 0
    kept = evidence.best_evidence(logits, helps, units.sizes, texts, share)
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
