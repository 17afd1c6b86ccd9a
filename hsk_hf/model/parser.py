"""A biaffine dependency parser over eojeols (Dozat and Manning 2017).

The same states serve all output layers: the arcs and relations of each scheme, each eojeol's
category and part of speech, and the phrase boundaries that a classifier's policy starts from.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import TokenizerConfig
from hsk_hf.model.base import BiLSTM, SentenceEncoder
from hsk_hf.model.ngrams import has_letters
from hsk_hf.model.packing import Groups, Letters
from hsk_hf.model.quantization import QuantizableLinear, set_input_ranges
from hsk_hf.text.morphology import BOUND, HEAD
from hsk_hf.text.tags import CATEGORIES

UPOS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON"),
    *("PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
UD, SEJONG = "ud", "sejong"
# Where a parser's phrases come from: its boundary layer, or that mixed with its arcs.
BOUNDARIES, MIXED = "boundaries", "mixed"
# The boundaries were learned mostly from UD trees. In the mix, Sejong's arcs have this weight, or
# the arcs of the scheme that a parser was adapted to.
ARC_SHARE = 0.35
BOUND_LOGIT = -12.0  # Of a cut inside a predicate.
MAX_DISTANCE = 12
IMPOSSIBLE = -1e4
DROPOUT = 0.3


class States(NamedTuple):
    """What the output layers read."""

    vectors: Tensor  # [eojeols, 2 * width]
    sentences: Groups
    can_head: Tensor  # For each eojeol, whether another may depend on it.
    bound: Tensor  # Whether it makes one predicate with the next.


class Scheme(nn.Module):
    """The output layers of one way to annotate trees."""

    def __init__(self, inputs: int, width: int, relations: int, head_final: bool) -> None:
        super().__init__()
        self.head_final = head_final
        self.arc_roles = QuantizableLinear(inputs, 2 * width)
        self.arc = nn.Linear(width, width)
        self.root = nn.Linear(width, 1)
        self.distance = nn.Linear(width, 2 * MAX_DISTANCE + 1)
        self.relation_roles = QuantizableLinear(inputs, 2 * width)
        self.relation = nn.Linear(2 * width, relations)

    def arcs(self, states: States) -> Tensor:
        """[sentences, dependent, 1 + head]: logits over each eojeol's head. 0 is the root."""
        vectors, sentences, can_head, _ = states
        roles = functional.leaky_relu(self.arc_roles(vectors), 0.1)
        dependents, heads = functional.dropout(roles, DROPOUT, self.training).chunk(2, -1)
        scores = sentences.pad(self.arc(dependents)) @ sentences.pad(heads).mT
        places = torch.arange(sentences.width, device=vectors.device)
        distances = places - places[:, None]
        slots = distances.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        near = sentences.pad(self.distance(dependents)).gather(-1, slots.expand_as(scores))
        allowed, can_be_root = distances != 0, can_head
        if self.head_final:  # Marks after the last word have only that word to depend on.
            last_word = sentences.max((sentences.offset * can_head).float()).long()
            is_trailing = (places[:, None] > last_word[:, None, None]) & (
                places == last_word[:, None, None]
            )
            allowed = (distances > 0) | is_trailing
            can_be_root = sentences.offset == last_word[sentences.index]
        allowed = allowed & sentences.pad(can_head.float())[:, None].bool()
        scores = (scores * heads.shape[-1] ** -0.5 + near).float().masked_fill(~allowed, IMPOSSIBLE)
        root = self.root(dependents).float().masked_fill(~can_be_root[:, None], IMPOSSIBLE)
        return torch.cat([sentences.pad(root), scores], -1)

    def arc_states(self, states: States, heads: Tensor) -> Tensor:
        """What `relation` reads of each eojeol and its head, which is counted from 1."""
        vectors, sentences = states.vectors, states.sentences
        roles = functional.leaky_relu(self.relation_roles(vectors), 0.1)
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
    """`shape` holds the sizes, the `relations` of each scheme, and where `phrases` come from.

    With `shares_encoder` it has no encoder of its own, and is given the states of the base's. The
    layers in `input_ranges` multiply in 8 bits. A BiLSTM's states lie within 1, and each residual
    layer adds 1, so the ranges above the encoder hold however the parser is adapted.
    """

    prefix = "hsk.prior.parser."  # Of its tensors' names, in a classifier and in its own file.
    enforces_ud = True  # Whether its UD trees are held to the scheme's rules.
    types_phrases = True  # Whether a phrase has the category of its last word.
    calibration: Tensor  # A slope and an intercept for each scheme's phrases, then the boundaries'.

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        self.shape, width = shape, shape["width"]
        self.add_layers()
        self.schemes = nn.ModuleDict(
            {
                name: Scheme(2 * width, width, len(relations), head_final=name == SEJONG)
                for name, relations in sorted(shape["relations"].items())
            }
        )
        self.gap = QuantizableLinear(4 * width, width)
        self.boundary = nn.Linear(width, 1)
        self.category = nn.Linear(2 * width, len(CATEGORIES))
        self.register_buffer("calibration", torch.zeros(len(self.schemes) + 1, 2))
        set_input_ranges(self, shape.get("input_ranges"))

    def add_layers(self) -> None:
        shape, width = self.shape, self.shape["width"]
        self.encoder: Any = (
            None if shape.get("shares_encoder") else SentenceEncoder(shape["encoder"])
        )
        self.layers = nn.ModuleList(BiLSTM(2 * width, width) for _ in range(shape["layers"]))
        self.upos: nn.Module = nn.Linear(2 * width, len(UPOS))

    def scheme(self, name: str) -> Scheme:
        return cast(Scheme, self.schemes[name])

    @property
    def tokenizer_config(self) -> TokenizerConfig:
        """How the parser's texts are prepared."""
        return TokenizerConfig.from_stored({"analyzes": False} | self.shape)

    @property
    def needs_analyzer(self) -> bool:
        return self.tokenizer_config.analyzes

    def phrase_source(self, scheme: str | None) -> str:
        """Return the scheme whose trees give the phrases, or `BOUNDARIES` for `cut_logits`."""
        return scheme if scheme and self.shape["phrases"] == MIXED else BOUNDARIES

    def calibration_of(self, source: str) -> Tensor:
        return self.calibration[[*self.schemes, BOUNDARIES].index(source)]

    def forward(
        self, letters: Letters, morphology: Tensor, sentences: Groups, encoded: Tensor | None = None
    ) -> States:
        """Of `morphology` it reads only the bonds, which need no analyser."""
        vectors = self.encoder(letters, sentences) if encoded is None else encoded
        for layer in self.layers:
            vectors = vectors + layer(
                functional.dropout(vectors, DROPOUT, self.training), sentences
            )
        is_word = has_letters(letters)
        only_marks = sentences.sum(is_word.float())[sentences.index] == 0
        vectors = functional.dropout(vectors, DROPOUT, self.training)
        return States(vectors, sentences, is_word | only_marks, morphology[:, HEAD] >= BOUND)

    def boundaries(self, states: States) -> Tensor:
        """For each eojeol, the logit that a phrase ends with it."""
        gaps = self.gap(states.sentences.around(states.vectors, (0, 1)))
        return self.boundary(gaps.relu())[:, 0].float()

    def cut_logits(self, states: States) -> Tensor:
        """The cuts that `hsk parse` gives and that a classifier's policy starts from."""
        boundaries = self.boundaries(states)
        if self.shape["phrases"] == BOUNDARIES:
            return boundaries
        arcs = self.scheme(self.shape.get("scheme", SEJONG)).arcs(states)
        by_arcs = cut_chances(arcs, states.sentences).clamp(1e-4, 1 - 1e-4).logit()
        return boundaries.lerp(by_arcs, ARC_SHARE).masked_fill(states.bound, BOUND_LOGIT)


# By what a parser `reads`.
PARSERS: dict[str, Callable[[dict[str, Any]], Parser]] = {"letters": Parser}


def parser_of(shape: dict[str, Any]) -> Parser:
    return PARSERS[shape["reads"]](shape)
