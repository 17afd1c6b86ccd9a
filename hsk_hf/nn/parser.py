"""A biaffine dependency parser over eojeols (Dozat and Manning 2017).

One encoder serves all output layers: the arcs and relations of each scheme, each eojeol's
category, and the phrase boundaries that a classifier's policy starts from.
"""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import EARLIER_SETTINGS
from hsk_hf.nn.layout import Groups, sum_bags
from hsk_hf.nn.recurrence import BiLSTM
from hsk_hf.nn.table import LetterTable, Runs, soft_normalize

# Sejong's phrase categories: nominal, verbal, copular, adverbial, adnominal, interjection, other.
CATEGORIES = ("NP", "VP", "VNP", "AP", "DP", "IP", "X")
UD, SEJONG = "ud", "sejong"
# Where a parser's phrases come from: its boundary layer, that mixed with its arcs, or its trees.
BOUNDARIES, MIXED, TREES = "boundaries", "mixed", "trees"
# The boundaries were learned mostly from UD trees. In the mix, Sejong's arcs have this weight, or
# the arcs of the scheme that a parser was adapted to.
ARC_SHARE = 0.35
VIEW = "words"
MAX_DISTANCE = 12
IMPOSSIBLE = -1e4
DROPOUT, FEATURE_DROPOUT, SOURCE_DROPOUT = 0.3, 0.2, 0.15


class Scheme(nn.Module):
    """The output layers of one way to annotate trees."""

    def __init__(self, inputs: int, width: int, relations: int, head_final: bool) -> None:
        super().__init__()
        self.head_final = head_final
        self.arc_roles = nn.Linear(inputs, 2 * width)
        self.arc = nn.Linear(width, width)
        self.root = nn.Linear(width, 1)
        self.distance = nn.Linear(width, 2 * MAX_DISTANCE + 1)
        self.relation_roles = nn.Linear(inputs, 2 * width)
        self.relation = nn.Linear(2 * width, relations)

    def arcs(self, states: Tensor, sentences: Groups) -> Tensor:
        """[sentences, dependent, 1 + head]: logits over each eojeol's head. 0 is the root."""
        roles = functional.leaky_relu(self.arc_roles(states), 0.1)
        dependents, heads = functional.dropout(roles, DROPOUT, self.training).chunk(2, -1)
        scores = sentences.pad(self.arc(dependents)) @ sentences.pad(heads).mT
        places = torch.arange(sentences.width, device=states.device)
        distances = places - places[:, None]
        slots = distances.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        near = sentences.pad(self.distance(dependents)).gather(-1, slots.expand_as(scores))
        allowed = distances > 0 if self.head_final else distances != 0
        allowed = allowed & (places < sentences.sizes[:, None, None])
        scores = (scores * heads.shape[-1] ** -0.5 + near).float().masked_fill(~allowed, IMPOSSIBLE)
        root = self.root(dependents).float()
        if self.head_final:
            root = root.masked_fill(~sentences.ends[:, None], IMPOSSIBLE)
        return torch.cat([sentences.pad(root), scores], -1)

    def arc_states(self, states: Tensor, heads: Tensor, sentences: Groups) -> Tensor:
        """What `relation` reads of each eojeol and its head, which is counted from 1."""
        roles = functional.leaky_relu(self.relation_roles(states), 0.1)
        dependents, governors = functional.dropout(roles, DROPOUT, self.training).chunk(2, -1)
        rows = sentences.first[sentences.index] + (heads - 1).clamp(min=0)
        governors = governors.index_select(0, rows) * (heads > 0)[:, None]
        return torch.cat([dependents + governors, dependents * governors], -1)


def cut_chances(arcs: Tensor, sentences: Groups) -> Tensor:
    """For each eojeol, the probability that no arc links it to the next, in either direction."""
    chances = functional.pad(sentences.unpad(arcs.softmax(-1)), (0, 1))
    forward = chances.gather(1, sentences.offset[:, None] + 2)
    backward = sentences.shift(chances.gather(1, sentences.offset[:, None]), 1)
    return 1 - (forward + backward)[:, 0]


class Parser(nn.Module):
    """`shape` holds the sizes, the `relations` of each scheme, and where `phrases` come from."""

    prefix = "hsk.prior.parser."  # Of its tensors' names, in a classifier and in its own file.
    calibration: Tensor  # A slope and an intercept for each scheme's phrases, then the boundaries'.

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        self.shape = shape
        size, width = shape["feature_size"], shape["width"]
        self.table = LetterTable(shape["rows"], {VIEW: shape["view_size"]})
        self.features = nn.Embedding(shape["buckets"], size)
        inputs = [2 * size + shape["view_size"], *[2 * width] * (shape["layers"] - 1)]
        self.layers = nn.ModuleList(BiLSTM(count, width) for count in inputs)
        self.schemes = nn.ModuleDict(
            {
                name: Scheme(2 * width, width, len(relations), head_final=name == SEJONG)
                for name, relations in sorted(shape["relations"].items())
            }
        )
        self.gap = nn.Linear(4 * width, width)
        self.boundary = nn.Linear(width, 1)
        self.category = nn.Linear(2 * width, len(CATEGORIES))
        self.register_buffer("calibration", torch.zeros(len(self.schemes) + 1, 2))

    def scheme(self, name: str) -> Scheme:
        return cast(Scheme, self.schemes[name])

    @property
    def spelling(self) -> str:
        return self.shape.get("spelling", EARLIER_SETTINGS[2]["spelling"])

    def calibration_of(self, source: str) -> Tensor:
        return self.calibration[[*self.schemes, BOUNDARIES].index(source)]

    def forward(self, hashes: Tensor, runs: Runs, sentences: Groups) -> Tensor:
        """Return [eojeols, 2 * width]. `hashes` is [eojeols, features], from the analyser."""
        weight, buckets = self.features.weight, self.features.num_embeddings
        owners = torch.arange(runs.words, device=hashes.device)[:, None].expand_as(hashes)
        sources = [
            self._sum(hashes.flatten().long() % buckets, owners.flatten(), runs.words),
            self._sum(runs.keys % buckets, runs.eojeols, runs.words),
            soft_normalize(self.table(runs)[0]).to(weight.dtype),
        ]
        # Each source is sometimes missing, so a wrong analysis or a new word does less harm.
        states = torch.cat([self._drop(one, one[:, :1], SOURCE_DROPOUT) for one in sources], -1)
        for depth, layer in enumerate(self.layers):
            change = layer(
                functional.dropout(states, DROPOUT * (depth > 0), self.training), sentences
            )
            states = states + change if depth else change
        return functional.dropout(states, DROPOUT, self.training)

    def boundaries(self, states: Tensor, sentences: Groups) -> Tensor:
        """For each eojeol, the logit that a phrase ends with it."""
        gaps = self.gap(torch.cat([states, sentences.shift(states, 1)], -1))
        return self.boundary(gaps.relu())[:, 0].float()

    def cut_logits(self, states: Tensor, sentences: Groups) -> Tensor:
        """The cuts that `hsk parse` gives and that a classifier's policy starts from."""
        boundaries = self.boundaries(states, sentences)
        if self.shape["phrases"] == BOUNDARIES:
            return boundaries
        arcs = self.scheme(self.shape.get("scheme", SEJONG)).arcs(states, sentences)
        by_arcs = cut_chances(arcs, sentences).clamp(1e-4, 1 - 1e-4).logit()
        return boundaries.lerp(by_arcs, ARC_SHARE)

    def _sum(self, rows: Tensor, eojeols: Tensor, count: int) -> Tensor:
        ones = self.features.weight.new_ones(rows.shape[0])
        kept = self._drop(ones, ones, FEATURE_DROPOUT)
        return sum_bags(self.features.weight, rows, eojeols, count, kept)

    def _drop(self, values: Tensor, like: Tensor, share: float) -> Tensor:
        return (
            values * functional.dropout(torch.ones_like(like), share) if self.training else values
        )
