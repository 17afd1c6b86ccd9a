"""Pre-norm attention layers over packed items."""

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from propcache import cached_property
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError, choose
from hsk_hf.model import explanations, rollouts
from hsk_hf.model.backbones import BACKBONES
from hsk_hf.model.batches import Batch
from hsk_hf.model.explanations import EvidencePolicy
from hsk_hf.model.heads import (
    MIN_REMAINDER,
    HeadOutput,
    Lexicon,
    LexiconOutput,
    Novelty,
    Probe,
    ProbeOutput,
    TextVectors,
    pick,
)
from hsk_hf.model.packing import Groups, Layout, operator
from hsk_hf.model.parser import Parser
from hsk_hf.model.priors import PRIORS
from hsk_hf.model.segmentations import Segmentations
from hsk_hf.model.tasks import task_of
from hsk_hf.model.tasks.base import Task
from hsk_hf.text.analyzers import ANALYZERS

# All but cuDNN's, which builds a plan for each new shape. Nearly every batch brings new ones.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _fused(heads: Tensor, mask: Tensor | None = None) -> Tensor:
    """`heads` is [3, groups, heads, items, size]: the queries, the keys and the values."""
    with sdpa_kernel(CUDA_KERNELS) if heads.is_cuda else nullcontext():
        if not (heads.is_cpu and heads.dtype == torch.bfloat16):
            queries, keys, values = heads.unbind()
            return functional.scaled_dot_product_attention(queries, keys, values, mask)
    # On groups this small, a CPU's kernel is slower in bf16.
    with torch.autocast("cpu", enabled=False):
        return _fused(heads.float(), mask).to(heads.dtype)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, groups: Groups) -> Tensor:
        """Let each item attend to its group: attention that is block-diagonal over the items.

        `groups` may cover several copies of `states`, one per rollout. They share a projection.
        """
        projected = self.project(self.norm(states))
        if torch.compiler.is_exporting():
            heads = projected.unflatten(1, (3, self.heads, -1))
            inputs = [heads[:, 0] * heads.shape[-1] ** -0.5, heads[:, 1], heads[:, 2]]
            found = operator("Attention", [*inputs, *groups.graph_buckets], states.shape)
            return states + self.output(found)
        if groups.is_single:
            heads = projected.view(1, -1, 3, self.heads, states.shape[1] // self.heads)
            found = _fused(heads.permute(2, 0, 3, 1, 4))
            return states + self.output(found[0].transpose(0, 1).flatten(1))
        buckets, slots = groups.length_buckets
        mixed = []
        for members, real in buckets:
            padded = projected.index_select(0, members.flatten() % states.shape[0])
            heads = padded.view(*members.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            found = _fused(heads, real[:, None, None])
            mixed.append(found.transpose(1, 2).flatten(2).flatten(0, 1))
        change = self.output(torch.cat(mixed).index_select(0, slots))
        return (states + change.view(-1, *states.shape)).flatten(0, 1)


class TransformerLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner_width: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, inner_width)
        self.output = nn.Linear(inner_width, width)

    def forward(self, states: Tensor, windows: Groups) -> Tensor:
        states = self.attention(states, windows)
        return states + self.output(functional.gelu(self.expand(self.norm(states))))


class Pooling(nn.Module):
    """Weights that add up to one within each group."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, groups: Groups, emphasis: Tensor | None = None) -> Tensor:
        scores = self.score(states)[:, 0]
        scores = scores if emphasis is None else scores + emphasis.log()
        return groups.softmax(scores)[:, None].to(states.dtype)


# Leaves room for tags that other analysers may bring.
TAG_SLOTS = 128


def by_phrase(padded: Tensor, reach: int) -> Tensor:
    """[windows, eojeols, ...] to [windows, start, extent, ...]: the value at start + extent."""
    filler = padded.new_zeros(padded.shape[0], reach - 1, *padded.shape[2:])
    return torch.cat([padded, filler], 1).unfold(1, reach, 1).movedim(-1, 2)


class Policy(nn.Module):
    """Self-attention over a window's eojeols, then a score for each pair of start and end.

    `score` starts at zero, so an untrained policy is its prior.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.policy_size
        self.tokens = nn.Linear(config.hidden_size, width)
        self.tags = nn.Embedding(TAG_SLOTS, width)
        self.eojeol = nn.Linear(2 * width, width)
        self.context = TransformerLayer(width, config.num_attention_heads, 2 * width)
        self.norm = nn.LayerNorm(width)
        self.start = nn.Linear(width, width)
        self.gap = nn.Linear(2 * width, width)
        self.extents = nn.Embedding(config.max_phrase_length, width)
        self.score = nn.Linear(width, 1)

    def forward(self, vectors: Tensor, tag_ids: Tensor, layout: Layout, reach: int) -> Tensor:
        """Return logits [windows, start, extent] for extents below `reach`."""
        windows = layout.window_eojeols
        tokens = self.tokens(vectors) + self.tags(tag_ids)
        edges = [tokens.index_select(0, at) for at in (layout.eojeols.first, layout.eojeols.last)]

        def score(rows: slice, part: Groups) -> Tensor:
            eojeols = self.eojeol(torch.cat([edge[rows] for edge in edges], -1))
            states = self.norm(self.context(eojeols, part))
            gaps = self.gap(part.around(states, (0, 1)))
            # Rows past a window's end belong to phrases that cannot be, so any row will do there.
            ends = by_phrase(gaps[None], reach)[0]
            hidden = self.start(states)[:, None] + ends + self.extents.weight[:reach]
            return self.score(hidden.relu())[..., 0]

        return windows.pad(windows.in_parts(score, None))


LEAD_TOKENS = 30  # A text's opening.


class Phrases(NamedTuple):
    """The phrases of all rollouts, packed. A text's vector is the sum of its phrases' shares."""

    states: Tensor  # [phrases, hidden]
    shares: Tensor  # [phrases, hidden]
    tokens: Groups  # Tokens by phrase.
    texts: Groups  # Phrases by text.
    weights: Tensor  # [phrases, 1], which add up to one in each text.
    token_weights: Tensor  # [tokens, 1], which add up to one in each phrase.


class Hierarchy(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, heads = config.hidden_size, config.num_attention_heads
        self.word_layers = nn.ModuleList(
            SelfAttention(width, heads) for _ in range(config.num_word_layers)
        )
        self.word_pooling = Pooling(width)
        self.phrase_layers = nn.ModuleList(
            SelfAttention(width, heads) for _ in range(config.num_phrase_layers)
        )
        self.encoder_layers = nn.ModuleList(
            TransformerLayer(width, heads, config.intermediate_size)
            for _ in range(config.num_hidden_layers)
        )
        self._weighs_length = config.weighs_length
        self.norm = nn.LayerNorm(width)
        self.phrase_pooling = Pooling(width)

    def forward(self, states: Tensor, ends: Tensor, layout: Layout) -> Phrases:
        """`states` is [tokens, hidden]; `ends` is [rollouts, tokens], true where a phrase ends."""
        phrases = Groups(ends.flatten())
        for layer in self.word_layers:
            states = _attend(layer, states, phrases)
        if not self.word_layers:
            states = states.repeat(len(ends), 1)
        token_weights = self.word_pooling(states, phrases)
        # A long text's states are a copy of this function's own, and too large for another.
        states = phrases.sum((states.mul_ if phrases.is_long else states.mul)(token_weights))
        texts = phrase_windows = Groups(layout.texts.ends.repeat(len(ends))[phrases.last])
        if layout.windows is not layout.texts:
            phrase_windows = Groups(layout.windows.ends.repeat(len(ends))[phrases.last])
        for layer in (*self.phrase_layers, *self.encoder_layers):
            states = _attend(layer, states, phrase_windows)
        states = self.norm(states)
        emphasis = phrases.sizes.float() if self._weighs_length else None
        if layout.lead_boosts is not None:
            tokens = layout.emphasis(layout.texts, layout.texts.index, LEAD_TOKENS, usual=0)
            emphasis = tokens.repeat(len(ends))[phrases.first] * (
                1 if emphasis is None else emphasis
            )
        weights = self.phrase_pooling(states, texts, emphasis)
        return Phrases(states, weights * states, phrases, texts, weights, token_weights)


def _attend(layer: nn.Module, states: Tensor, groups: Groups) -> Tensor:
    return groups.in_parts(lambda rows, part: layer(states[rows], part), None)


# Added to the logit of a cut that nothing may prevent.
CERTAIN = 1e3


@dataclass
class Tokens:
    """A batch with its token vectors."""

    batch: Batch
    vectors: Tensor  # [tokens, hidden]
    views: list[Tensor]  # The backbone's frozen vectors, each [eojeols, size].
    prior: Any
    encoded: Tensor | None = None  # The states of the base's sentence encoder.

    @property
    def layout(self) -> Layout:
        return self.batch.layout

    @cached_property
    @torch.no_grad()
    def prior_cuts(self) -> tuple[Tensor, Tensor | None]:
        """For each eojeol, the prior's logit of a cut and, from a parser, its category."""
        if (known := self.batch.prior_logits) is None:
            return self.prior.cuts(self.batch, self.encoded)
        return self.layout.pack(known)[self.layout.eojeols.last], None


class PhraseEncoder(nn.Module):
    """`HSKModel` without transformers. `parents` go to the other base class of a subclass."""

    output_type: ClassVar[Any] = dict
    ratio_bias: Tensor  # Moves the prior, and so the policy, to a ratio that the user set.
    decoding_bias: Tensor  # Makes the most probable cuts, too, come at the target ratio.

    def __init__(self, config: ModelConfig, /, **parents: Any) -> None:
        super().__init__(**parents)
        config.check()
        choose("analyzer", config.analyzer, ANALYZERS)
        self.config = config
        self.embeddings = choose("backbone", config.backbone, BACKBONES)(config)
        self.prior = choose("prior", config.prior, PRIORS)(config).requires_grad_(False)
        self.policy = Policy(config)
        self.hierarchy = Hierarchy(config)
        self.register_buffer("ratio_bias", torch.zeros(()))
        self.register_buffer("decoding_bias", torch.zeros(()))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        tag_ids: Tensor | None = None,
        eojeol_ends: Tensor | None = None,
        char_ids: Tensor | None = None,
        morphology: Tensor | None = None,
        phrase_ends: Tensor | None = None,
        return_dict: bool = True,
        output_hidden_states: bool | None = None,
    ) -> Any:
        tokens = self.embed(input_ids, attention_mask, tag_ids, eojeol_ends, char_ids, morphology)
        ends = self.cut(tokens, phrase_ends)
        phrases = self.hierarchy(tokens.vectors, ends, tokens.layout)
        output = self.output_type(
            last_hidden_state=phrases.texts.pad(phrases.states),
            pooler_output=phrases.texts.sum(phrases.shares),
            phrase_ends=tokens.layout.unpack(ends[0].long()),
            **self.hidden_states(output_hidden_states, tokens, phrases),
        )
        return output if return_dict else tuple(output.values())

    def standalone_parser(self) -> Parser | None:
        """The prior's parser, if it is one, with the base's encoder if it shares that."""
        found = getattr(self.prior, "parser", None)
        if found is None or not found.shape.get("shares_encoder"):
            return found
        parser = Parser(found.shape | {"shares_encoder": False}).to(self.ratio_bias.device)
        encoder = self.get_submodule("embeddings.base.encoder").state_dict(prefix="encoder.")
        parser.load_state_dict(found.state_dict() | encoder)
        return parser.eval()

    def hidden_states(self, wanted: bool | None, tokens: Tokens, phrases: Phrases) -> dict:
        if not (self.config.output_hidden_states if wanted is None else wanted):
            return {}
        layers = tokens.vectors, phrases.states[phrases.tokens.index]
        return {"hidden_states": tuple(tokens.layout.unpack(x.T).permute(1, 2, 0) for x in layers)}

    def embed(self, *inputs: Any, **named_inputs: Any) -> Tokens:
        """Give each token a vector. The arguments are what the tokenizer returns."""
        window, boost = self.config.window_size, self.config.lead_boost
        return self.embed_batch(Batch(window, *inputs, **named_inputs, lead_boost=boost))

    def embed_batch(self, batch: Batch) -> Tokens:
        views, encoded = self.embeddings.features(batch)
        return Tokens(batch, self.embeddings(batch, views), views, self.prior, encoded)

    def logits_of_cuts(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """The policy's and the prior's, as `Segmentations` takes them, for each window."""
        batch, windows = tokens.batch, tokens.layout.window_eojeols
        reach = self.config.max_phrase_length
        if not torch.compiler.is_exporting():
            reach = min(reach, windows.width)
        # Cuts turn on small differences, which half precision would blur.
        with torch.autocast(tokens.vectors.device.type, enabled=False):
            with torch.no_grad():
                gaps = tokens.prior_cuts[0] + self.ratio_bias
                if self.config.sentence_cuts:
                    gaps = gaps + CERTAIN * batch.sentence_ends
                prior = by_phrase(windows.pad(gaps), reach)
            # Detached, so that the noisy policy gradient leaves the classifier's vectors alone.
            vectors = tokens.vectors.detach().to(self.policy.score.weight.dtype)
            return prior + self.policy(vectors, batch.tag_ids, tokens.layout, reach), prior

    def segmentations(self, tokens: Tokens) -> tuple[Segmentations, Segmentations]:
        """The policy's distribution over the cuts of each window, and the prior's."""
        (policy, prior), sizes = self.logits_of_cuts(tokens), tokens.layout.window_eojeols.sizes
        return Segmentations(policy, sizes), Segmentations(prior, sizes)

    @torch.no_grad()
    def cut(self, tokens: Tokens, phrase_ends: Tensor | None = None) -> Tensor:
        """Return [1, tokens]: the cuts given, or a sample in training, or else the best cuts."""
        layout = tokens.layout
        if phrase_ends is not None:
            return (layout.pack(phrase_ends).bool() | layout.windows.ends)[None]
        (logits, _), sizes = self.logits_of_cuts(tokens), layout.window_eojeols.sizes
        if self.training:
            return layout.from_windows(Segmentations(logits, sizes).sample(1))
        best = Segmentations(logits + self.decoding_bias, sizes).argmax(self.config.window_size)
        return layout.from_windows(best[None])


class NetworkOutput:
    """Deleting a phrase also changes the other phrases, which attended to it.

    `echo` holds two fitted factors for that change: one on how far the phrase moves the mean,
    and one on its weight in the mean.
    """

    def __init__(
        self, phrases: Phrases, weight: Tensor, scale: Tensor, echo: Sequence[float]
    ) -> None:
        self._phrases, self._weight, self._scale, self._echo = phrases, weight, scale, echo
        self.pooled = phrases.texts.sum(phrases.shares)
        self.logits = self._read(self.pooled, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        """A token has as much of its phrase's share as attention gave it."""
        phrases = self._phrases
        return self._read(phrases.shares, columns)[phrases.tokens.index] * phrases.token_weights

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        own = self._phrases

        def without(rows: slice, _: Groups) -> Tensor:
            whole, weights = self.pooled[own.texts.index[rows]], own.weights[rows]
            rest = (whole - own.shares[rows]) / (1 - weights).clamp(min=MIN_REMAINDER**2)
            echoes = self._echo[0] * (rest - whole) - self._echo[1] * weights * whole
            return self._read(rest + (1 - weights) * echoes, columns)

        return own.texts.in_parts(without, 0)

    def _read(self, vectors: Tensor, columns: Tensor | None) -> Tensor:
        weight = pick(self._weight.T, columns).T
        return self._scale * functional.linear(vectors.to(weight.dtype), weight).float()


class ClassifierState(NamedTuple):
    """A batch under one segmentation."""

    tokens: Tokens
    phrases: Phrases
    heads: list[HeadOutput]  # The network's comes first.
    bias: Tensor
    logits: Tensor  # [texts, labels]: the bias plus every head's logits.
    text_vectors: Tensor  # The base's, or without a base the network's.


class Classifier(nn.Module):
    """`HSKForSequenceClassification` without transformers.

    `parents` go to the other base class of a subclass.
    """

    encoder_type: ClassVar[type[PhraseEncoder]] = PhraseEncoder
    output_type: ClassVar[Any] = dict
    network_scale: Tensor  # With `logit_bias` and the linear heads, fitted after the network.
    logit_bias: Tensor
    learned: Tensor | None  # A checksum of each training text.

    def __init__(self, config: ModelConfig, /, **parents: Any) -> None:
        super().__init__(**parents)
        self.config, self.hsk = config, self.encoder_type(config)
        choose("importance", config.importance, explanations.IMPORTANCE)
        labels, rows = len(config.labels), config.learned_rows
        self.classifier = nn.Linear(config.hidden_size, labels)
        self.lexicon = Lexicon(config.lexicon_size, labels)
        self.probe = Probe(config.probe_size, labels) if config.probe_size else None
        self.novelty = Novelty(config.novelty_size) if config.novelty_size else None
        self.keeper = EvidencePolicy(config) if config.evidence_size else None
        self.register_buffer("network_scale", torch.ones(()))
        self.register_buffer("logit_bias", torch.zeros(labels))
        self.register_buffer("learned", torch.zeros(rows, dtype=torch.int32) if rows else None)

    @property
    def task(self) -> Task:
        return task_of(self.config)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        tag_ids: Tensor | None = None,
        eojeol_ends: Tensor | None = None,
        char_ids: Tensor | None = None,
        morphology: Tensor | None = None,
        labels: Tensor | None = None,
        phrase_ends: Tensor | None = None,
        num_rollouts: int = 0,
        perturbation: Tensor | None = None,
        return_dict: bool = True,
        evidence_for: Tensor | None = None,
        prior_logits: Tensor | None = None,
        output_importance: bool = True,
        output_evidence: bool = False,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        evidence_share: float | None = None,
        output_details: bool = False,
    ) -> Any:
        """Return the fields of `HSKClassifierOutput`.

        Args:
            phrase_ends: [texts, length]. Cuts to use instead of the policy's.
            num_rollouts: Sample this many segmentations, for policy gradient. The first gives
                `logits`. All are scored in one batch, without a gradient.
            perturbation: [texts, length, embedding_size], added to the token vectors that give
                `logits`. The policy and the rewards see the plain ones.
            evidence_for: [texts, labels]. Also sample `num_rollouts` times the evidence for these
                targets.
            prior_logits: [texts, length]. What the frozen prior says at each eojeol's last token,
                if that was worked out beforehand.
            evidence_share: The most of a text's eojeols that `evidence` keeps.
            output_details: Also give `text_vectors`, `novelty` and `categories`.
        """
        if output_attentions:
            raise InputError("HS-K gives no attention maps; see `importance` and `evidence`")
        features = tag_ids, eojeol_ends, char_ids, morphology, prior_logits
        tokens = perturbed = self.hsk.embed(input_ids, attention_mask, *features)
        layout, task, offset = tokens.layout, self.task, self.config.value_offset
        found: dict[str, Any] = {}
        if num_rollouts:
            ends, found = rollouts.sample_cuts(self.hsk, tokens, num_rollouts)
        else:
            ends = self.hsk.cut(tokens, phrase_ends)
        if perturbation is not None:
            padding = 0, self.hsk.embeddings.position_size
            change = functional.pad(layout.pack(perturbation), padding)
            perturbed = dataclasses.replace(tokens, vectors=tokens.vectors + change)
        state = self.score(perturbed, ends[:1])
        if num_rollouts:
            found["rollout_logits"] = rollouts.logits_under_cuts(self, tokens, ends, state)
        if num_rollouts and evidence_for is not None:
            found |= rollouts.sample_evidence(self, state, evidence_for, num_rollouts)
        if labels is not None:
            targets, known = task.targets(labels, len(self.config.labels), offset)
            found["loss"] = -task.log_likelihood(state.logits, targets, None)[known].mean()
        found["logits"] = state.logits if self.training else self.in_users_units(state.logits)
        found["phrase_ends"] = layout.unpack(ends[0].long())
        if output_importance:
            found["importance"] = explanations.importance(state, task, self.config.importance)
        if output_evidence:
            found["evidence"] = explanations.evidence_mask(
                state, task, self.keeper, evidence_share, self.config.supporting_evidence
            )
        found |= self.hsk.hidden_states(output_hidden_states, tokens, state.phrases)
        if output_details:
            found["text_vectors"] = state.text_vectors.float()
            if self.novelty is not None:
                found["novelty"] = self.novelty(state.text_vectors)
            if (categories := tokens.prior_cuts[1]) is not None:
                found["categories"] = layout.unpack(layout.on_last_tokens(categories))
        output = self.output_type(**found)
        return output if return_dict else tuple(output.values())

    def score(self, tokens: Tokens, ends: Tensor) -> ClassifierState:
        """Run the hierarchy and the heads. `ends` is [1, tokens], true where a phrase ends."""
        layout = tokens.layout
        phrases = self.hsk.hierarchy(tokens.vectors, ends, layout)
        network = self.network_head(phrases)
        heads: list[HeadOutput] = [network]
        vectors = TextVectors(tokens.views, layout) if tokens.views else None
        if len(self.lexicon.keys):
            heads.append(LexiconOutput(self.lexicon, tokens.batch))
        if self.probe is not None and vectors is not None:
            heads.append(ProbeOutput(self.probe, vectors, layout))
        bias = (self.network_scale * self.classifier.bias + self.logit_bias).float()
        logits = sum((head.logits for head in heads), bias)
        text_vectors = network.pooled if vectors is None else vectors.directions
        return ClassifierState(tokens, phrases, heads, bias, logits, text_vectors)

    def network_head(self, phrases: Phrases) -> NetworkOutput:
        echo = self.config.echo or (0, 0)
        return NetworkOutput(phrases, self.classifier.weight, self.network_scale, echo)

    def in_users_units(self, logits: Tensor) -> Tensor:
        """Give a predicted value its offset back, and keep it within the values that were seen."""
        if self.config.value_offset:
            logits = logits.double()
            logits = logits + logits.new_tensor(self.config.value_offset)
        if not self.config.value_range:
            return logits
        return logits.clamp(*logits.new_tensor(self.config.value_range))

    def set_head(
        self, lexicon: Lexicon, network_scale: float, logit_bias: Tensor, probe: Probe | None = None
    ) -> None:
        self.lexicon = lexicon.to(self.logit_bias.device)
        self.probe = None if probe is None else probe.to(self.logit_bias.device)
        self.config.lexicon_size = len(lexicon.keys)
        self.config.probe_size = 0 if probe is None else len(probe.weight)
        self.network_scale.fill_(network_scale)
        self.logit_bias.copy_(logit_bias)

    def reset_head(self) -> None:
        """Remove all that was fitted after the network, which then answers alone."""
        self.set_head(Lexicon(0, len(self.logit_bias)), 1.0, torch.zeros_like(self.logit_bias))
        self.novelty, self.config.novelty_size, self.config.value_offset = None, 0, 0
        self.config.thresholds = self.config.value_range = None
