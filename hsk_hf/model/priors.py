"""The priors over cuts: even odds, rules of grammar, the rules corrected, a parser, a chunker."""

import functools
import hashlib
import json
import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.errors import InputError
from hsk_hf.model.base import Base, GatedConvolution
from hsk_hf.model.batches import Batch
from hsk_hf.model.packing import Groups, rows_of
from hsk_hf.model.parser import BOUND_LOGIT, parser_of
from hsk_hf.model.quantization import QuantizableLinear
from hsk_hf.text.morphology import BOUND, ENDING, HASHES, HEAD, Ending, Head
from hsk_hf.text.tags import CATEGORIES, TAGS, Morpheme, tag_id

# The paper counted 2.9 phrases in 10 words.
PAPER_RATIO = 0.29
JOIN, LIKELY_JOIN, LIKELY_CUT, CUT = 0.1, 0.35, 0.65, 0.9

_VERBS = {Head.PREDICATE, Head.ADNOMINAL_PREDICATE, Head.AUXILIARY}
_NOUNS = {Head.MARKED_NOUN, Head.BOUND_NOUN, Head.COPULA}
_CATEGORY_OF_TAG = {
    **dict.fromkeys(("NNG", "NNP", "NNB", "NNM", "NR", "NP", "XSN", "UN", "OL", "OH", "ON"), "NP"),
    **dict.fromkeys(("VV", "VA", "VXV", "VXA", "VCN", "XSV", "XSA", "XR", "UV"), "VP"),
    **{"VCP": "VNP", "MAG": "AP", "MAC": "AP", "MDT": "DP", "MDN": "DP", "IC": "IP"},
}


def category_of(morphemes: tuple[Morpheme, ...]) -> str:
    """The type of a phrase that ends with this eojeol, by its last stem."""
    categories = (
        _CATEGORY_OF_TAG.get(TAGS[tag_id(morpheme.tag)]) for morpheme in reversed(morphemes)
    )
    return next(filter(None, categories), "X")


def boundary_probability(ending: Ending, following: Head) -> float:
    """Korean is head-final, so an eojeol stays in its phrase if the next one can govern it."""
    match ending:
        case Ending.SENTENCE | Ending.COMMA | Ending.INTERJECTION:
            return CUT
        case Ending.NOUN:  # Part of a compound, or an argument that dropped its particle.
            if following is Head.MODIFIER:
                return LIKELY_CUT
            return LIKELY_JOIN if following in _VERBS else JOIN
        case Ending.ADNOMINAL | Ending.GENITIVE | Ending.DETERMINER | Ending.CONJUNCTION:
            if following is Head.BARE_NOUN:  # It opens a compound, whose last noun is the head.
                return LIKELY_CUT
            return JOIN if following in _NOUNS else CUT
        case Ending.TOPIC | Ending.CONNECTIVE:  # These reach past a relative clause.
            if following in (Head.ADNOMINAL_PREDICATE, Head.COPULA):
                return LIKELY_CUT if ending is Ending.TOPIC else LIKELY_JOIN
        case _:  # An argument or an adverb.
            if following is Head.COPULA:
                return LIKELY_JOIN
    return JOIN if following in _VERBS else CUT


BUCKETS, FEATURE_SIZE, HIDDEN_SIZE = 2**15, 32, 96
# Each layer reads these neighbours, which together reach two eojeols back and five ahead.
NEIGHBOURS = ((-1, 0, 1, 2), (-1, 0, 1, 3))


WEIGHTS = Path(__file__).parents[1] / "weights"


def treebank_weights(analyzer: str) -> Path:
    return WEIGHTS / "treebank-prior" / f"{analyzer}.safetensors"


def treebank_state(analyzer: str) -> dict[str, Tensor]:
    return {name: x.float() for name, x in load_file(treebank_weights(analyzer)).items()}


def even_state() -> dict[str, Tensor]:
    return {"table": torch.full((len(Ending), len(Head)), logit(PAPER_RATIO))}


def rules_state() -> dict[str, Tensor]:
    rules = [[logit(boundary_probability(ending, head)) for head in Head] for ending in Ending]
    return {"table": torch.tensor(rules)}


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


class Prior(nn.Module):
    """Where the policy starts. A new prior is a subclass, and a line in `PRIORS`."""

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """For each eojeol, the logit that a phrase ends with it, and that phrase's category."""
        raise NotImplementedError


class Correction(nn.Module):
    """What annotation adds to the rules: a small convolution over the eojeols' features."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Embedding(BUCKETS, FEATURE_SIZE)
        self.first = nn.Linear(len(NEIGHBOURS[0]) * FEATURE_SIZE, HIDDEN_SIZE)
        self.second = nn.Linear(len(NEIGHBOURS[1]) * HIDDEN_SIZE, HIDDEN_SIZE)
        self.score = nn.Linear(HIDDEN_SIZE, 1)

    def forward(self, hashes: Tensor, texts: Groups, dropout: float = 0.0) -> Tensor:
        def around(states: Tensor, layer: int) -> Tensor:
            states = functional.dropout(states, dropout / 2, dropout > 0)
            return texts.around(states, NEIGHBOURS[layer])

        kept = functional.dropout(self.features.weight.new_ones(hashes.shape), dropout, dropout > 0)
        states = (self.features(hashes % BUCKETS) * kept[..., None]).sum(1)
        states = functional.gelu(self.first(around(states, 0)))
        states = states + functional.gelu(self.second(around(states, 1)))
        return self.score(states)[:, 0]


class PhrasePrior(Prior):
    """A table of rules, plus a learned correction for the priors that come from annotation."""

    table: Tensor

    def __init__(self, start: Callable[[], dict[str, Tensor]], corrected: bool = False) -> None:
        """`start` gives the weights of a new model. A loaded one has its own."""
        super().__init__()
        self.initial_state = start
        self.register_buffer("table", torch.empty(len(Ending), len(Head)))
        self.correction = Correction() if corrected else None

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, None]:
        return self(batch.morphology, batch.layout.text_eojeols), None

    def forward(self, morphology: Tensor, texts: Groups, dropout: float = 0.0) -> Tensor:
        """`morphology` is [eojeols, features], and `texts` groups those eojeols."""
        following = texts.shift(morphology[:, HEAD, None] % BOUND, 1)[:, 0]
        logits = self.table[morphology[:, ENDING], following]
        if self.correction is not None:
            logits = logits + self.correction(morphology[:, HASHES], texts, dropout)
        return logits


class ParserPrior(Prior):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        if not config.starts_from_base:  # Loading a base ends by giving the model its parser.
            self.parser = parser_of(shape_of(config.parser_shape)).eval()

    def train(self, mode: bool = True) -> "ParserPrior":
        """Training for labels never touches the parser, and so needs no dropout in it."""
        return self

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, Tensor | None]:
        shared = encoded if self.parser.shape.get("shares_encoder") else None
        outputs = batch.sentences.in_parts(functools.partial(self._read, batch, shared), None)
        return outputs[:, 0], outputs[:, 1].long() if self.parser.types_phrases else None

    def _read(self, batch: Batch, encoded: Tensor | None, rows: slice, sentences: Groups) -> Tensor:
        own = None if encoded is None else encoded[rows]
        states = self.parser(batch.letters.part(rows), batch.morphology[rows], sentences, own)
        categories = self.parser.category(states.vectors).argmax(1).float()
        return torch.stack([self.parser.cut_logits(states), categories], 1)


CHUNKER_WEIGHTS = WEIGHTS / "chunker.safetensors"
NO_CHUNKER = "the chunker reads the package's base, and this model has another; use --prior parser"
CHUNKER_WIDTH, CHUNKER_DISTANCES = 64, (1, 2, 4, 1)


class Chunker(Prior):
    """Convolutions over the base's sentence encoder, distilled from the parser's cuts and types."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.read = QuantizableLinear(inputs, CHUNKER_WIDTH)
        self.layers = nn.ModuleList(GatedConvolution(CHUNKER_WIDTH, x) for x in CHUNKER_DISTANCES)
        self.output = nn.Linear(CHUNKER_WIDTH, 1 + len(CATEGORIES))
        self.eval()

    def train(self, mode: bool = True) -> "Chunker":
        """It has no dropout, and so need not be copied to answer while its classifier learns."""
        return super().train(False)

    def forward(self, encoded: Tensor, sentences: Groups) -> Tensor:
        """Return [eojeols, 1 + categories]: the logit of a cut, and those of the categories."""
        states = self.read(encoded.to(self.read.weight.dtype))
        for layer in self.layers:
            states = layer(states, sentences)
        return self.output(states).float()

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, Tensor]:
        assert encoded is not None
        logits = batch.sentences.in_parts(
            lambda rows, part: self(rows_of(encoded, rows), part), None
        )
        return logits[:, 0].masked_fill(batch.is_bound, BOUND_LOGIT), logits[:, 1:].argmax(1)


def packaged_chunker(base: Base) -> tuple[Chunker, dict[str, float]] | None:
    """Return the package's chunker and the frozen layers' input ranges, if they fit `base`."""
    with safe_open(CHUNKER_WEIGHTS, "pt") as file:
        metadata = file.metadata()
    if base.encoder is None or metadata["base"] != base_digest(base):
        return None
    with torch.random.fork_rng([]):
        chunker = Chunker(base.encoder.size)
    chunker.load_state_dict(load_file(CHUNKER_WEIGHTS))
    return chunker, json.loads(metadata["input_ranges"])


def base_digest(base: Base) -> str:
    """Hash the layers that pretraining leaves alone. Signs are the same in every precision."""
    weights = (
        x.get_parameter("layer.ahead.weight_hh_l0").flatten() for x in (base.encoder, base.meaning)
    )
    return hashlib.sha256(torch.cat([*weights]).signbit().cpu().numpy().tobytes()).hexdigest()


def _chunker_of(config: ModelConfig) -> Prior:
    if config.starts_from_base:  # Loading a base ends by giving the model its prior.
        return Prior()
    if not (encoder := shape_of(config.backbone_shape).get("encoder")):
        raise InputError(NO_CHUNKER)
    return Chunker(2 * encoder["width"])


PRIORS: dict[str, Callable[[ModelConfig], Prior]] = {
    "chunker": _chunker_of,
    "parser": ParserPrior,
    "treebank": lambda config: PhrasePrior(
        functools.partial(treebank_state, config.analyzer), corrected=True
    ),
    "rules": lambda config: PhrasePrior(rules_state),
    "none": lambda config: PhrasePrior(even_state),
}
