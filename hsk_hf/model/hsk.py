"""The HS-K model (Yang, Cui, Zhao, Jin and Li 2021) in plain PyTorch, in the paper's order.

A policy cuts a text into phrases (equations 1 and 2). Self-attention (4 to 7) runs inside each
phrase (11) and then between the phrases (12), and a Transformer classifies the result. The reward
and the policy gradient (3, and 8 to 10) are in `training/objectives.py`.

Tensors are packed: they have a row for each real token or phrase, and `Groups` say which rows
belong together.
"""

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
from hsk_hf.errors import choose
from hsk_hf.model import explanations
from hsk_hf.model.backbones import BACKBONES, OnBase
from hsk_hf.model.batches import Batch
from hsk_hf.model.heads import (
    ENDING,
    TEXT,
    EndingOutput,
    HeadOutput,
    Lexicon,
    LexiconOutput,
    LinearHeads,
    NetworkOutput,
    Novelty,
    Phrases,
    Probe,
    ProbeOutput,
    TextVectors,
    ngrams,
)
from hsk_hf.model.packing import Groups, Layout, number, rows_of
from hsk_hf.model.parser import Parser
from hsk_hf.model.priors import PRIORS, ParserPrior, Prior, packaged_chunker
from hsk_hf.model.quantization import set_input_ranges
from hsk_hf.model.segmentations import Segmentations
from hsk_hf.model.tasks import task_of
from hsk_hf.model.tasks.base import Task
from hsk_hf.text.analyzers import ANALYZERS

TAG_SLOTS = 128  # Leaves room for tags that other analysers may bring.
CERTAIN = 1e3  # Added to the logit of a cut that nothing may prevent.
LEAD_TOKENS = 30  # A text's opening.
# All but cuDNN's, which builds a plan for each new shape. Nearly every batch brings new ones.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Policy(nn.Module):
    """The policy (equations 1 and 2): at each eojeol, stay inside the open phrase or end it.

    Its state is where the open phrase began, so every state can be scored at once. The result is
    added to the prior's logits, and starts at zero: an untrained policy is its prior.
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

    def forward(self, embeddings: Tensor, tag_ids: Tensor, layout: Layout, reach: int) -> Tensor:
        """Return the logits of `end`, [windows, start, extent], for extents below `reach`."""
        windows = layout.window_eojeols
        tokens = self.tokens(embeddings) + self.tags(tag_ids)
        edges = [tokens.index_select(0, at) for at in (layout.eojeols.first, layout.eojeols.last)]

        def score(rows: slice, part: Groups) -> Tensor:
            eojeols = self.eojeol(torch.cat([rows_of(edge, rows) for edge in edges], -1))
            states = self.norm(self.context(eojeols, part))
            gaps = self.gap(part.around(states, (0, 1)))
            # Rows past a window's end belong to phrases that cannot be, so any row will do there.
            ends = by_phrase(gaps[None], reach)[0]
            hidden = self.start(states)[:, None] + ends + self.extents.weight[:reach]
            return self.score(hidden.relu())[..., 0]

        return windows.pad(windows.in_parts(score, None))


def by_phrase(padded: Tensor, reach: int) -> Tensor:
    """[windows, eojeols, ...] to [windows, start, extent, ...]: the value at start + extent."""
    filler = padded.new_zeros(padded.shape[0], reach - 1, *padded.shape[2:])
    return torch.cat([padded, filler], 1).unfold(1, reach, 1).movedim(-1, 2)


class SelfAttention(nn.Module):
    """Multi-head self-attention (equations 4 to 7), with a norm before it and a residual."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, groups: Groups) -> Tensor:
        """Let each item attend to its group.

        `groups` may cover several copies of `states`, one per rollout. They share a projection.
        """
        projected = self.project(self.norm(states))
        if groups.is_single:
            heads = projected.view(1, -1, 3, self.heads, states.shape[1] // self.heads)
            attended = _attention(heads.permute(2, 0, 3, 1, 4))
            return states + self.output(attended[0].transpose(0, 1).flatten(1))
        buckets, slots = groups.length_buckets
        mixed, has_copies = [], len(slots) > len(states)
        for members, is_real in buckets:
            rows = members.flatten()
            padded = projected.index_select(0, rows % len(states) if has_copies else rows)
            heads = padded.view(*members.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            attended = _attention(heads, is_real[:, None, None])
            mixed.append(attended.transpose(1, 2).flatten(2).flatten(0, 1))
        change = self.output(_joined(mixed).index_select(0, slots))
        if not has_copies:
            return states + change
        return (states + change.view(-1, *states.shape)).flatten(0, 1)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _attention(heads: Tensor, mask: Tensor | None = None) -> Tensor:
    """Return softmax(QKᵀ / √d) V. `heads` is [3, groups, heads, items, size]: Q, K and V."""
    with sdpa_kernel(CUDA_KERNELS) if heads.is_cuda else nullcontext():
        if not (heads.is_cpu and heads.dtype == torch.bfloat16):
            queries, keys, values = heads.unbind()
            return functional.scaled_dot_product_attention(queries, keys, values, mask)
    # On groups this small, a CPU's kernel is slower in bf16.
    with torch.autocast("cpu", enabled=False):
        return _attention(heads.float(), mask).to(heads.dtype)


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


class AttentionPooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, groups: Groups, emphasis: Tensor | None = None) -> Tensor:
        """Return [items, 1], weights that add up to one within each group."""
        scores = self.score(states).squeeze(1)
        scores = scores if emphasis is None else scores + emphasis.log()
        return groups.softmax(scores).unsqueeze(1).to(states.dtype)


class Hierarchy(nn.Module):
    """From tokens to phrases to a text. The cuts decide which tokens attend to each other."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, heads = config.hidden_size, config.num_attention_heads
        self.word_layers = nn.ModuleList(
            SelfAttention(width, heads) for _ in range(config.num_word_layers)
        )
        self.word_pooling = AttentionPooling(width)
        self.phrase_layers = nn.ModuleList(
            SelfAttention(width, heads) for _ in range(config.num_phrase_layers)
        )
        self.encoder_layers = nn.ModuleList(
            TransformerLayer(width, heads, config.intermediate_size)
            for _ in range(config.num_hidden_layers)
        )
        self.norm = nn.LayerNorm(width)
        self.phrase_pooling = AttentionPooling(width)
        self._weighs_length = config.weighs_length

    def forward(self, states: Tensor, ends: Tensor, layout: Layout) -> Phrases:
        """`states` is [tokens, hidden]; `ends` is [rollouts, tokens], true where a phrase ends."""
        # Equation 11: attention inside each phrase, which is then pooled into one vector.
        phrases, copies = Groups(ends.flatten()), len(ends)
        for layer in self.word_layers:
            states = _in_parts(layer, states, phrases)
        if not self.word_layers:
            states = states.repeat(copies, 1)
        token_weights = self.word_pooling(states, phrases)
        # A long text's states are this function's own copy, and too large to copy again.
        states = phrases.sum((states.mul_ if phrases.is_long else states.mul)(token_weights))

        # Equation 12: attention between the phrases. The classifier's layers follow.
        def of_phrases(groups: Groups) -> Groups:
            flags = groups.ends if copies == 1 else groups.ends.repeat(copies)
            return Groups(flags.index_select(0, phrases.last))

        texts = of_phrases(layout.texts)
        windows = texts if layout.windows is layout.texts else of_phrases(layout.windows)
        for layer in (*self.phrase_layers, *self.encoder_layers):
            states = _in_parts(layer, states, windows)
        states = self.norm(states)

        emphasis = phrases.sizes.float() if self._weighs_length else None
        if layout.lead_boosts is not None:
            of_tokens = layout.emphasis(layout.texts, layout.texts.index, LEAD_TOKENS, usual=0)
            lead = of_tokens.repeat(copies)[phrases.first]
            emphasis = lead if emphasis is None else lead * emphasis
        weights = self.phrase_pooling(states, texts, emphasis)
        return Phrases(states, weights * states, phrases, texts, weights, token_weights)


def _in_parts(layer: nn.Module, states: Tensor, groups: Groups) -> Tensor:
    return groups.in_parts(lambda rows, part: layer(rows_of(states, rows), part), None)


@dataclass
class Tokens:
    """A batch with its embeddings."""

    batch: Batch
    embeddings: Tensor  # [tokens, hidden]
    base_embeddings: list[Tensor]  # What the frozen backbone gave, each [eojeols, size].
    encoder_states: Tensor | None  # Of the base's sentence encoder, which the parser shares.
    prior: Prior

    @property
    def layout(self) -> Layout:
        return self.batch.layout

    @cached_property
    @torch.no_grad()
    def prior_cuts(self) -> tuple[Tensor, Tensor | None]:
        """For each eojeol, the prior's logit of a cut and, from a parser, its category."""
        if self.batch.frozen_states is None:
            return self.prior.cuts(self.batch, self.encoder_states)
        return self.batch.frozen_states[:, -1].float(), None


class Cuts(NamedTuple):
    """One segmentation of a batch, and the logits that it came from, unless it was given."""

    ends: Tensor  # [1, tokens], true where a phrase ends.
    policy_logits: Tensor | None = None  # [windows, start, extent]
    prior_logits: Tensor | None = None


class PhraseEncoder(nn.Module):
    """The backbone, the policy and the hierarchy: `HSKModel` without transformers.

    Keyword arguments are passed to `PreTrainedModel.__init__`.
    """

    ratio_bias: Tensor  # Moves the prior, and so the policy, to a ratio that the user set.
    decoding_bias: Tensor  # Makes the most probable cuts, too, come at the target ratio.
    masks_policy = False  # In the warm-up, the cuts are the prior's.

    def __init__(self, config: ModelConfig, /, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        config.check()
        choose("analyzer", config.analyzer, ANALYZERS)
        self.config = config
        self.embeddings = choose("backbone", config.backbone, BACKBONES)(config)
        self.prior = choose("prior", config.prior, PRIORS)(config).requires_grad_(False)
        self.policy = Policy(config)
        self.hierarchy = Hierarchy(config)
        self.register_buffer("ratio_bias", torch.zeros(()))
        self.register_buffer("decoding_bias", torch.zeros(()))
        set_input_ranges(self, config.input_ranges)

    def pack(self, *inputs: Any, **named_inputs: Any) -> Batch:
        """Remove the padding from what the tokenizer returned."""
        window, boost = self.config.window_size, self.config.lead_boost
        return Batch(window, *inputs, **named_inputs, lead_boost=boost)

    def embed(self, batch: Batch) -> Tokens:
        if batch.frozen_states is None:
            frozen, encoder_states = self.embeddings.features(batch)
        else:
            sizes, encoder_states = [*self.embeddings.view_sizes, 1], None
            frozen = list(batch.frozen_states.float().split(sizes, -1)[:-1])
        return Tokens(batch, self.embeddings(batch, frozen), frozen, encoder_states, self.prior)

    def cut_logits(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Return the policy's logits and the prior's, each [windows, start, extent]."""
        batch, windows = tokens.batch, tokens.layout.window_eojeols
        reach = self.config.max_phrase_length
        if not torch.compiler.is_exporting():
            reach = min(reach, windows.width)
        # Cuts turn on small differences, which half precision would blur.
        with torch.autocast(tokens.embeddings.device.type, enabled=False):
            with torch.no_grad():
                gaps = tokens.prior_cuts[0] + self.ratio_bias
                if self.config.sentence_cuts:
                    gaps = gaps + number(CERTAIN, gaps.device) * batch.sentence_ends
                prior = by_phrase(windows.pad(gaps), reach)
            if self.masks_policy:
                return prior, prior
            # Detached, so that the noisy policy gradient leaves the classifier's embeddings alone.
            embeddings = tokens.embeddings.detach().to(self.policy.score.weight.dtype)
            return prior + self.policy(embeddings, batch.tag_ids, tokens.layout, reach), prior

    def cut(self, tokens: Tokens, phrase_ends: Tensor | None = None) -> Cuts:
        """Return the cuts given, or in training a sample, or else the most probable cuts."""
        layout = tokens.layout
        if phrase_ends is not None:
            return Cuts((layout.pack(phrase_ends).bool() | layout.windows.ends)[None])
        policy, prior = self.cut_logits(tokens)
        logits, sizes = policy.detach(), layout.window_eojeols.sizes
        if self.training:
            ends = Segmentations(logits, sizes).sample(1)
        else:
            ends = Segmentations(logits + self.decoding_bias, sizes).argmax(self.config.window_size)
            ends = ends[None]
        return Cuts(layout.from_windows(ends), policy, prior)

    def set_chunker(self) -> bool:
        """Make the package's chunker the prior, if it can read this backbone, and say whether."""
        backbone = self.embeddings
        if not (packaged := isinstance(backbone, OnBase) and packaged_chunker(backbone.base)):
            return False
        chunker, self.config.input_ranges = packaged
        self.config.prior, self.config.parser_shape = "chunker", None
        self.prior = chunker.requires_grad_(False).to(self.policy.score.weight)
        set_input_ranges(self, self.config.input_ranges)
        return True

    def set_parser(self, parser: Parser) -> None:
        """Make a copy of `parser` the prior. If its encoder is the base's, it reads that one."""
        ours = self.embeddings.state_dict()
        theirs = parser.encoder.state_dict(prefix="base.encoder.") if parser.encoder else {}
        is_same = all(name in ours and ours[name].to(x).equal(x) for name, x in theirs.items())
        # A user's corrected sentences are text, and stay out of the classifier. It keeps 32 bits.
        shape = {x: parser.shape[x] for x in parser.shape if x not in ("corrected", "input_ranges")}
        self.config.prior, self.config.input_ranges = "parser", None
        set_input_ranges(self, None)
        self.config.parser_shape = shape | ({"shares_encoder": True} if theirs and is_same else {})
        self.prior = prior = ParserPrior(self.config).requires_grad_(False)
        prior.parser.load_state_dict(parser.state_dict(), strict=False)
        prior.to(self.policy.score.weight)

    def standalone_parser(self) -> Parser | None:
        """Return the prior's parser, if it has one, with the sentence encoder that it reads."""
        shared: Parser | None = getattr(self.prior, "parser", None)
        if shared is None or not shared.shape.get("shares_encoder"):
            return shared
        parser = Parser(shared.shape | {"shares_encoder": False}).to(self.ratio_bias.device)
        encoder = self.get_submodule("embeddings.base.encoder").state_dict(prefix="encoder.")
        parser.load_state_dict(shared.state_dict() | encoder)
        return parser.eval()


class ClassifierState(NamedTuple):
    """All that the classifier computed for a batch."""

    tokens: Tokens
    cuts: Cuts
    phrases: Phrases
    heads: Sequence[HeadOutput]  # The network's comes first.
    bias: Tensor
    logits: Tensor  # [texts, labels]: the bias plus every head's logits.
    text_vectors: Tensor  # The base's, or without a base the network's.


class Classifier(nn.Module):
    """`HSKForSequenceClassification` without transformers, whose import takes seconds.

    The paper's classifier is the network's head. The logits of two linear heads are added to it.
    Keyword arguments are passed to `PreTrainedModel.__init__`.
    """

    encoder_type: ClassVar[type[PhraseEncoder]] = PhraseEncoder
    network_scale: Tensor  # With `logit_bias` and the linear heads, fitted after the network.
    logit_bias: Tensor
    training_checksums: Tensor | None  # One for each training text.

    def __init__(self, config: ModelConfig, /, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self.hsk = config, self.encoder_type(config)
        labels, count = len(config.labels), config.checksum_count
        self.classifier = nn.Linear(config.hidden_size, labels)
        self.lexicon = Lexicon(config.lexicon_size, labels)
        self.probe = Probe(config.probe_size, labels) if config.probe_size else None
        self.regions = nn.ModuleDict(
            {
                name: LinearHeads.empty(size, config.probe_size, labels)
                for name, size in sorted((config.region_sizes or {}).items())
            }
        )
        self.novelty = Novelty(config.novelty_size) if config.novelty_size else None
        self.register_buffer("network_scale", torch.ones(()))
        self.register_buffer("logit_bias", torch.zeros(labels))
        checksums = torch.zeros(count, dtype=torch.int32) if count else None
        self.register_buffer("training_checksums", checksums)

    @property
    def task(self) -> Task:
        return task_of(self.config)

    def forward(
        self,
        *inputs: Tensor,
        output_importance: bool = True,
        output_evidence: bool = False,
        evidence_share: float | None = None,
        output_details: bool = False,
        **named_inputs: Tensor,
    ) -> dict[str, Tensor]:
        """Classify what the tokenizer returned. `HSKClassifierOutput` describes the result."""
        tokens = self.hsk.embed(self.hsk.pack(*inputs, **named_inputs))
        state = self.score(tokens, self.hsk.cut(tokens))
        return self.outputs(
            state, output_importance, output_evidence, evidence_share, output_details
        )

    def score(self, tokens: Tokens, cuts: Cuts) -> ClassifierState:
        """Run the hierarchy over these cuts, and add up the heads' logits."""
        layout = tokens.layout
        phrases = self.hsk.hierarchy(tokens.embeddings, cuts.ends, layout)
        network = self.network_head(phrases)
        heads: list[HeadOutput] = [network]
        frozen, linear_heads = tokens.base_embeddings, self.linear_heads()
        vectors = TextVectors(frozen, layout) if frozen else None
        all_ngrams = ngrams(tokens.batch) if self.config.lexicon_size else None
        for region, (lexicon, probe) in linear_heads.items():
            outputs: list[HeadOutput] = []
            if all_ngrams is not None and len(lexicon.keys):
                outputs.append(LexiconOutput(lexicon, all_ngrams.within(layout, region), layout))
            if region == ENDING:
                parts = [output.logits for output in outputs]
                if probe is not None and vectors is not None:
                    parts.append((vectors.of_ending() @ probe.weight.float()).float())
                outputs = [EndingOutput(sum(parts[1:], parts[0]), layout)] if parts else []
            elif probe is not None and vectors is not None:
                pooled = vectors if region == TEXT else TextVectors(frozen, layout, region)
                outputs.append(ProbeOutput(probe, pooled, layout))
            heads += outputs
        bias = (self.network_scale * self.classifier.bias + self.logit_bias).float()
        logits = sum((head.logits for head in heads), bias)
        text_vectors = network.pooled if vectors is None else vectors.directions
        return ClassifierState(tokens, cuts, phrases, heads, bias, logits, text_vectors)

    def network_head(self, phrases: Phrases) -> NetworkOutput:
        correction = self.config.importance_correction or (0, 0)
        return NetworkOutput(phrases, self.classifier.weight, self.network_scale, correction)

    def outputs(
        self,
        state: ClassifierState,
        with_importance: bool,
        with_evidence: bool,
        evidence_share: float | None,
        with_details: bool,
    ) -> dict[str, Tensor]:
        """Return the logits, the cuts and the explanations asked for, padded like the inputs."""
        layout = state.tokens.layout
        outputs = {
            "logits": state.logits if self.training else self.in_users_units(state.logits),
            "phrase_ends": layout.unpack(state.cuts.ends[0].long()),
        }
        if with_importance:
            outputs["importance"] = explanations.importance(state, self.task)
        if with_evidence:
            outputs["evidence"] = explanations.evidence(state, self.task, evidence_share)
        if with_details:
            outputs["text_vectors"] = state.text_vectors.float()
            if self.novelty is not None:
                outputs["novelty"] = self.novelty(state.text_vectors)
            if (categories := state.tokens.prior_cuts[1]) is not None:
                outputs["categories"] = layout.unpack(layout.on_last_tokens(categories))
        return outputs

    def in_users_units(self, logits: Tensor) -> Tensor:
        """Give a predicted value its offset back, and keep it within the values that were seen."""
        if self.config.value_offset:
            logits = (logits.cpu() if logits.is_mps else logits).double()  # MPS has no float64.
            logits = logits + logits.new_tensor(self.config.value_offset)
        if not self.config.value_range:
            return logits
        return logits.clamp(*logits.new_tensor(self.config.value_range))

    def linear_heads(self) -> dict[str, tuple[Lexicon, Probe | None]]:
        """Return the lexicon and the probe of the whole text, and of each region that has any."""
        regions: Any = self.regions
        others = {name: (heads.lexicon, heads.probe) for name, heads in regions.items()}
        return {TEXT: (self.lexicon, self.probe)} | others

    def set_linear_heads(self, heads: dict[str, LinearHeads]) -> None:
        """Replace the linear heads by these, which are keyed by their region."""
        config, device = self.config, self.logit_bias.device
        whole = (heads.get(TEXT) or LinearHeads.empty(0, 0, len(self.logit_bias))).to(device)
        regions = {name: heads[name].to(device) for name in sorted(heads.keys() - {TEXT})}
        self.lexicon, self.probe, self.regions = whole.lexicon, whole.probe, nn.ModuleDict(regions)
        config.lexicon_size = len(whole.lexicon.keys)
        config.probe_size = 0 if whole.probe is None else len(whole.probe.weight)
        config.region_sizes = {name: len(x.lexicon.keys) for name, x in regions.items()} or None

    def reset_head(self) -> None:
        """Remove all that was fitted after the network, which then answers alone."""
        self.set_linear_heads({})
        self.network_scale, self.logit_bias = (
            torch.ones_like(self.network_scale),
            torch.zeros_like(self.logit_bias),
        )
        self.novelty, self.config.novelty_size, self.config.value_offset = None, 0, 0
        self.config.detects_opinions = False
        self.config.thresholds = self.config.value_range = self.config.importance_correction = None
