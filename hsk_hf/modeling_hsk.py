"""HS-K: a policy cuts a text into phrases, and hierarchical attention classifies them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.errors import InputError
from hsk_hf.nn.embeddings import VECTOR_SCALE, Embeddings
from hsk_hf.nn.hierarchy import Hierarchy, Phrases
from hsk_hf.nn.layout import Layout
from hsk_hf.nn.lexicon import Lexicon
from hsk_hf.nn.policy import Policy, by_phrase
from hsk_hf.nn.segmentations import Segmentations
from hsk_hf.phrases.prior import PhrasePrior


@dataclass
class HSKModelOutput(ModelOutput):
    """
    Args:
        last_hidden_state: [texts, phrases, hidden], padded with zeros.
        pooler_output: [texts, hidden].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    phrase_ends: Tensor | None = None


@dataclass
class HSKClassifierOutput(ModelOutput):
    """
    Args:
        loss: Cross-entropy, if labels were given.
        logits: [texts, labels].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
        importance: [texts, length]. At a phrase's last token, what the phrase adds to the
            predicted label's logit over its rivals'.
        rollout_logits: [rollouts, texts, labels]. This and the rest come with `num_rollouts`.
        rollout_ends: [rollouts, texts, length].
        rollout_log_probs: [rollouts, texts, length], each phrase's at its last token.
        entropy: [texts], of the policy.
        kl: [texts], from the policy to its prior.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    phrase_ends: Tensor | None = None
    importance: Tensor | None = None
    rollout_logits: Tensor | None = None
    rollout_ends: Tensor | None = None
    rollout_log_probs: Tensor | None = None
    entropy: Tensor | None = None
    kl: Tensor | None = None


class Tokens(NamedTuple):
    """A batch's real tokens, packed."""

    layout: Layout
    vectors: Tensor
    tag_ids: Tensor
    char_ids: Tensor
    morphology: Tensor  # One row per eojeol.


class HSKPreTrainedModel(PreTrainedModel):
    config: HSKConfig
    base_model_prefix = "hsk"
    accepts_loss_kwargs = False

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoModel") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        """Children come before their parents. `init` leaves loaded tensors alone."""
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(3 * module.in_features) ** -0.5)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding | nn.LayerNorm):
            super()._init_weights(module)
        elif isinstance(module, PhrasePrior):
            tensors = module.state_dict(keep_vars=True)
            for name, weights in module.initial_state().items():
                init.copy_(tensors[name], weights)
        elif isinstance(module, HSKModel):
            # Done here, since a module without tensors of its own is never passed in.
            init.zeros_(module.policy.score.weight)
            init.normal_(module.policy.tags.weight, std=0.2)
            init.normal_(module.embeddings.pieces.weight, std=VECTOR_SCALE)
            init.zeros_(module.ratio_bias)
            init.zeros_(module.decoding_bias)
        elif isinstance(module, HSKForSequenceClassification):
            init.ones_(module.network_scale)
            init.zeros_(module.logit_bias)
        elif isinstance(module, Lexicon):
            for buffer in module.buffers():
                init.zeros_(buffer)


class HSKModel(HSKPreTrainedModel):
    """The policy and the hierarchy, without a classification head."""

    ratio_bias: Tensor  # Moves the prior, and so the policy, to a ratio that the user set.
    decoding_bias: Tensor  # Makes the most probable cuts, too, come at the target ratio.

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config)
        config.validate_architecture()
        self.embeddings = Embeddings(config)
        self.prior = PhrasePrior(config.prior, config.analyzer).requires_grad_(False)
        self.policy = Policy(config)
        self.hierarchy = Hierarchy(config)
        self.register_buffer("ratio_bias", torch.zeros(()))
        self.register_buffer("decoding_bias", torch.zeros(()))
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.pieces

    def set_input_embeddings(self, value: Any) -> None:
        self.embeddings.pieces = value

    def embed(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        tag_ids: Tensor | None,
        eojeol_ends: Tensor | None,
        char_ids: Tensor | None,
        morphology: Tensor | None,
    ) -> Tokens:
        if tag_ids is None or eojeol_ends is None or char_ids is None or morphology is None:
            raise InputError("HS-K needs all that HSKTokenizer returns: call model(**inputs)")
        if attention_mask is None:
            attention_mask = input_ids.bool()  # Padding is piece 0.
        layout = Layout(attention_mask, eojeol_ends, morphology[..., 0], self.config.window_size)
        char_ids = layout.pack(char_ids)
        vectors = self.embeddings(layout.pack(input_ids), char_ids, layout.windows.offset)
        morphology = layout.pack(morphology)[layout.eojeols.last]
        return Tokens(layout, vectors, layout.pack(tag_ids), char_ids, morphology)

    def segmentations(self, tokens: Tokens) -> tuple[Segmentations, Segmentations]:
        """The policy's distribution over the cuts of each window, and the prior's."""
        windows = tokens.layout.window_eojeols
        reach = self.config.max_phrase_length
        if not torch.compiler.is_exporting():
            reach = min(reach, windows.width)
        # Cuts turn on small differences, which half precision would blur.
        with torch.autocast(tokens.vectors.device.type, enabled=False):
            with torch.no_grad():
                gaps = self.prior(tokens.morphology, tokens.layout.text_eojeols) + self.ratio_bias
                prior = by_phrase(windows.pad(gaps), reach)
            # Detached, so that the noisy policy gradient leaves the classifier's vectors alone.
            departure = self.policy(tokens.vectors.detach(), tokens.tag_ids, tokens.layout, reach)
        return Segmentations(prior + departure, windows.sizes), Segmentations(prior, windows.sizes)

    @torch.no_grad()
    def cut(self, tokens: Tokens, phrase_ends: Tensor | None = None) -> Tensor:
        """Return [1, tokens]: the cuts given, or a sample in training, or else the best cuts."""
        layout = tokens.layout
        if phrase_ends is not None:
            return (layout.pack(phrase_ends).bool() | layout.windows.ends)[None]
        policy, _ = self.segmentations(tokens)
        if self.training:
            return _on_tokens(policy.sample(1), layout)
        return _on_tokens(policy.shifted(self.decoding_bias).argmax()[None], layout)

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
    ) -> HSKModelOutput | tuple:
        tokens = self.embed(input_ids, attention_mask, tag_ids, eojeol_ends, char_ids, morphology)
        ends = self.cut(tokens, phrase_ends)
        phrases = self.hierarchy(tokens.vectors, ends, tokens.layout)
        output = HSKModelOutput(
            last_hidden_state=phrases.texts.pad(phrases.states),
            pooler_output=phrases.texts.sum(phrases.shares),
            phrase_ends=tokens.layout.unpack(ends[0].long()),
        )
        return output if return_dict else output.to_tuple()


class HSKForSequenceClassification(HSKPreTrainedModel):
    """The logits are a sum over phrases, which is what makes `importance` exact and cheap."""

    network_scale: Tensor  # With `logit_bias` and the lexicon's scale, fitted on validation rows.
    logit_bias: Tensor

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config)
        self.hsk = HSKModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.lexicon = Lexicon(config.lexicon_size, config.num_labels)
        self.register_buffer("network_scale", torch.ones(()))
        self.register_buffer("logit_bias", torch.zeros(config.num_labels))
        self.post_init()

    def set_head(self, lexicon: Lexicon, network_scale: float, logit_bias: Tensor) -> None:
        self.lexicon = lexicon.to(self.device)
        self.config.lexicon_size = len(lexicon.keys)
        self.network_scale.fill_(network_scale)
        self.logit_bias.copy_(logit_bias)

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
    ) -> HSKClassifierOutput | tuple:
        """
        Args:
            phrase_ends: [texts, length]. Cuts to use instead of the policy's.
            num_rollouts: Sample this many segmentations, for policy gradient. The first gives
                `logits`. All are scored in one batch, without a gradient.
            perturbation: [texts, length, embedding_size], added to the token vectors that give
                `logits`. The policy and the rewards see the plain ones.
        """
        hsk = self.hsk
        tokens = hsk.embed(input_ids, attention_mask, tag_ids, eojeol_ends, char_ids, morphology)
        layout = tokens.layout
        rollouts: dict[str, Tensor] = {}
        if num_rollouts:
            ends, rollouts = self._roll_out(tokens, num_rollouts)
        else:
            ends = hsk.cut(tokens, phrase_ends)
        lexical = self.lexicon(tokens.char_ids, layout)
        vectors = tokens.vectors
        if perturbation is not None:
            positions = self.config.hidden_size - self.config.embedding_size
            vectors = vectors + functional.pad(layout.pack(perturbation), (0, positions))
        phrases = hsk.hierarchy(vectors, ends[:1], layout)
        logits, shares = self._logits(phrases, lexical)
        if num_rollouts:
            with torch.no_grad():
                rolled = hsk.hierarchy(tokens.vectors, ends, layout)
                scored, _ = self._logits(rolled, lexical.repeat(num_rollouts, 1))
            rollouts["rollout_logits"] = scored.view(-1, *logits.shape)
        importance = logits.new_zeros(tokens.vectors.shape[0])
        importance[phrases.tokens.last] = _importance(logits, shares, phrases.texts.index)
        output = HSKClassifierOutput(
            loss=None if labels is None else functional.cross_entropy(logits, labels.long()),
            logits=logits,
            phrase_ends=layout.unpack(ends[0].long()),
            importance=layout.unpack(importance),
            **rollouts,
        )
        return output if return_dict else output.to_tuple()

    def _logits(self, phrases: Phrases, lexical: Tensor) -> tuple[Tensor, Tensor]:
        """Return the texts' logits, and each phrase's share of them."""
        weight = self.classifier.weight
        network = functional.linear(phrases.shares.to(weight.dtype), weight).float()
        shares = self.network_scale * network + phrases.tokens.sum(lexical)
        bias = self.network_scale * self.classifier.bias + self.logit_bias
        return phrases.texts.sum(shares) + bias, shares

    def _roll_out(self, tokens: Tokens, count: int) -> tuple[Tensor, dict[str, Tensor]]:
        layout = tokens.layout
        policy, prior = self.hsk.segmentations(tokens)
        sampled = policy.sample(count)
        ends = _on_tokens(sampled, layout)
        text_of_window = layout.texts.index[layout.windows.last]
        zeros = torch.zeros(layout.texts.count, device=ends.device)
        return ends, {
            "rollout_ends": layout.unpack(ends.long()),
            "rollout_log_probs": layout.unpack(_on_tokens(policy.log_prob(sampled), layout)),
            "entropy": zeros.index_add(0, text_of_window, policy.entropy()),
            "kl": zeros.index_add(0, text_of_window, policy.kl(prior)),
        }


def _on_tokens(windows: Tensor, layout: Layout) -> Tensor:
    """[rollouts, windows, eojeols] to [rollouts, tokens]."""
    return layout.on_last_tokens(layout.window_eojeols.unpad(windows.movedim(0, -1)).T)


@torch.no_grad()
def _importance(logits: Tensor, shares: Tensor, texts: Tensor) -> Tensor:
    """To first order, how far the predicted label's log-odds would fall without each phrase."""
    predicted = functional.one_hot(logits.argmax(-1), logits.shape[-1])
    rivals = logits.masked_fill(predicted.bool(), torch.finfo(logits.dtype).min).softmax(-1)
    return (shares * (predicted - rivals)[texts]).sum(-1)
