"""Trace a batch's logits back to the phrases and the words that decided them."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from hsk_hf.model.heads import pick
from hsk_hf.model.packing import Groups, add_up
from hsk_hf.model.tasks.base import Task

if TYPE_CHECKING:
    from hsk_hf.model.hsk import ClassifierState

# By default evidence keeps this share of a text's eojeols, and no more than a person would read.
DEFAULT_SHARE, DEFAULT_MOST = 0.4, 40
# A unit is ranked by its own support plus this much of its neighbours' and of its phrase's.
CONTEXT_WEIGHT = 0.25
# Past this many tokens times labels, only the labels that come close are explained.
MAX_SHARES, CLOSE_LABELS = 2**24, 32


@torch.no_grad()
def importance(state: "ClassifierState", task: Task) -> Tensor:
    """Return how far the answer's log-odds would fall without each phrase.

    The result is [texts, length], with each phrase's value at its last token.
    """
    columns, phrases = _close_labels(state, task), state.phrases.tokens
    logits = state.phrases.texts.spread(pick(state.logits, columns))
    bias, favoured = pick(state.bias.unsqueeze(0), columns), logits.argmax(-1)
    rest = sum((head.without(phrases, columns) for head in state.heads), bias)
    falls = task.margin(logits, favoured) - task.margin(rest, favoured)
    zeros = falls.new_zeros(phrases.index.shape[0])
    return state.tokens.layout.unpack(zeros.index_copy(0, phrases.last, falls))


@torch.no_grad()
def evidence(state: "ClassifierState", task: Task, share: float | None) -> Tensor:
    """Return [texts, length], or [texts, length, labels]: 1 at each token of the evidence.

    Evidence is chosen in units: an eojeol, or a predicate with its negators and auxiliaries. The
    best units that speak for the answer are kept, up to `share` of the text's eojeols.
    """
    layout, units = state.tokens.layout, state.tokens.batch.units
    texts = Groups(layout.text_eojeols.ends.index_select(0, units.last))
    last_tokens = layout.eojeols.last.index_select(0, units.last)
    phrases = Groups(state.phrases.tokens.ends.index_select(0, last_tokens) | texts.ends)
    unit_of_token = layout.eojeols.spread(units.index)
    columns = _close_labels(state, task)
    logits = texts.spread(pick(state.logits, columns))
    shares = add_up(token_shares(state, columns), unit_of_token, units.count)
    support = task.support(shares, logits, logits.argmax(-1), state.bias)

    support = support / texts.spread(texts.mean(support * support).sqrt().clamp(min=1e-9))
    of_phrase = phrases.spread(phrases.mean(support))
    context = texts.shift(support, -1) + texts.shift(support, 1) + of_phrase
    kept = _best_units(
        support.add(context, alpha=CONTEXT_WEIGHT), support > 0, units.sizes, texts, share
    )
    marks = layout.unpack(kept.index_select(0, unit_of_token).long().T).permute(1, 2, 0)
    return marks if task.evidence_per_label else marks[..., 0]


def token_shares(state: "ClassifierState", columns: Tensor | None) -> Tensor:
    """Return [tokens, columns], which add up to each text's logits without the bias."""
    return torch.stack([head.shares(columns) for head in state.heads]).sum(0)


def _best_units(
    scores: Tensor, helps: Tensor, sizes: Tensor, texts: Groups, share: float | None
) -> Tensor:
    """Return [units, labels]: of the units that help, the best, and the next within the budget."""
    budget = (texts.sum(sizes.float()) * (share or DEFAULT_SHARE) + 1e-4).floor()
    budget = budget if share else budget.clamp(max=DEFAULT_MOST)
    # Padding is zero, and must come last.
    order = texts.pad(scores.clamp(-100, 100) + 400 * helps + 101).argsort(dim=1, descending=True)
    ranks, padded = order.argsort(dim=1), texts.pad(sizes[:, None].float().expand_as(scores))
    spent = texts.unpad(padded.gather(1, order).cumsum(1).gather(1, ranks))
    return helps & ((texts.unpad(ranks) == 0) | (spent <= budget[texts.index, None]))


def _close_labels(state: "ClassifierState", task: Task) -> Tensor | None:
    labels = state.logits.shape[1]
    if torch.compiler.is_exporting() or task.evidence_per_label or labels <= CLOSE_LABELS:
        return None
    is_large = len(state.tokens.embeddings) * labels > MAX_SHARES
    return state.logits.topk(CLOSE_LABELS).indices.unique() if is_large else None
