"""HS-K: a policy cuts a text into phrases, and hierarchical attention classifies them."""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.errors import InputError
from hsk_hf.models import rollouts
from hsk_hf.models.backbones.interface import VECTOR_SCALE
from hsk_hf.models.backbones.scratch import FromScratch
from hsk_hf.models.borrowing import BASE_PREFIX, PARSER_PREFIX, borrowed_weights
from hsk_hf.models.classifier import Classifier
from hsk_hf.models.encoder import Reader, Tokens
from hsk_hf.nn.heads.lexicon import Lexicon
from hsk_hf.nn.heads.novelty import Novelty
from hsk_hf.nn.heads.probe import Probe
from hsk_hf.nn.hierarchy import Phrases
from hsk_hf.phrases.prior import PhrasePrior

logger = logging.getLogger(__name__)


@dataclass
class HSKModelOutput(ModelOutput):
    """
    Args:
        last_hidden_state: [texts, phrases, hidden], padded with zeros.
        pooler_output: [texts, hidden].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
        hidden_states: On request, twice [texts, length, hidden]: each token's vector from the
            backbone, and the final state of its phrase.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    phrase_ends: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


@dataclass
class HSKClassifierOutput(ModelOutput):
    """
    Args:
        loss: The loss of the config's `problem_type`, if labels were given.
        logits: [texts, labels].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
        importance: [texts, length]. At a phrase's last token, how far the predicted label's
            log-odds would fall without the phrase.
        rollout_logits: [rollouts, texts, labels]. This and the next four come with `num_rollouts`.
        rollout_ends: [rollouts, texts, length].
        rollout_log_probs: [rollouts, texts, length], each phrase's at its last token.
        entropy: [texts], of the policy.
        kl: [texts], from the policy to its prior.
        kept_logits: [rollouts, texts, labels], from each sample of evidence alone. This and the
            next three come with `evidence_for`.
        kept_log_probs: [rollouts, texts].
        kept_share: [rollouts, texts], the share of the eojeols that were kept.
        kept_spans: [rollouts, texts], runs of kept eojeols per eojeol.
        evidence: With `output_evidence`, [texts, length], 1 at each token of the evidence. A
            multi-label model gives [texts, length, labels].
        hidden_states: As in `HSKModelOutput`.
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
    kept_logits: Tensor | None = None
    kept_log_probs: Tensor | None = None
    kept_share: Tensor | None = None
    kept_spans: Tensor | None = None
    evidence: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class HSKPreTrainedModel(PreTrainedModel):
    config: HSKConfig
    base_model_prefix = "hsk"
    accepts_loss_kwargs = False
    # The layers share one layout of the batch, so they stay on one device.
    _no_split_modules = ["HSKModel", "HSKForSequenceClassification"]  # noqa: RUF012

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoModel") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        loaded: Any = super().from_pretrained(*args, **kwargs)
        (loaded[0] if isinstance(loaded, tuple) else loaded)._finish_loading()
        return loaded

    def post_init(self) -> None:
        if self.config.borrows:
            names = [name.removeprefix("hsk.") for name in (BASE_PREFIX, PARSER_PREFIX)]
            self._keys_to_ignore_on_load_missing = names
        super().post_init()

    def _finish_loading(self) -> None:
        if self.config.borrows:
            lent = {name.removeprefix("hsk."): x for name, x in borrowed_weights().items()}
            self.base_model.load_state_dict(lent, strict=False)
            self.config.borrows = False
        # Loading makes every weight trainable.
        for name, weights in self.base_model.named_parameters():
            if name.startswith(("prior.", BASE_PREFIX.removeprefix("hsk."))):
                weights.requires_grad_(False)

    def _hidden_states(self, wanted: bool | None, tokens: Tokens, phrases: Phrases) -> Any:
        if not (self.config.output_hidden_states if wanted is None else wanted):
            return None
        layers = tokens.vectors, phrases.states[phrases.tokens.index]
        return tuple(tokens.layout.unpack(states.T).permute(1, 2, 0) for states in layers)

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
            if isinstance(module.embeddings, FromScratch):
                init.normal_(module.embeddings.pieces.weight, std=VECTOR_SCALE)
            init.zeros_(module.ratio_bias)
            init.zeros_(module.decoding_bias)
        elif isinstance(module, HSKForSequenceClassification):
            init.ones_(module.network_scale)
            init.zeros_(module.logit_bias)
            if module.keeper is not None:
                init.zeros_(module.keeper.score.weight)
        elif isinstance(module, Lexicon | Probe | Novelty):
            for buffer in module.buffers():
                init.zeros_(buffer)


class HSKModel(HSKPreTrainedModel, Reader):
    """The backbone, the policy and the hierarchy, without a classification head."""

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config)
        config.validate_architecture()
        self.build(config).post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.pieces

    def set_input_embeddings(self, value: Any) -> None:
        self.embeddings.pieces = value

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
    ) -> HSKModelOutput | tuple:
        tokens = self.embed(input_ids, attention_mask, tag_ids, eojeol_ends, char_ids, morphology)
        ends = self.cut(tokens, phrase_ends)
        phrases = self.hierarchy(tokens.vectors, ends, tokens.layout)
        output = HSKModelOutput(
            last_hidden_state=phrases.texts.pad(phrases.states),
            pooler_output=phrases.texts.sum(phrases.shares),
            phrase_ends=tokens.layout.unpack(ends[0].long()),
            hidden_states=self._hidden_states(output_hidden_states, tokens, phrases),
        )
        return output if return_dict else output.to_tuple()


class HSKForSequenceClassification(HSKPreTrainedModel, Classifier):
    """Single-label, multi-label or regression, as the config's `problem_type` says."""

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config)
        self.build(config, HSKModel(config)).post_init()

    def _finish_loading(self) -> None:
        super()._finish_loading()
        if self.config.is_relabelled():
            logger.warning(
                "the labels are not the saved ones, so the lexicon and probe are dropped"
            )
            self.reset_head()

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
    ) -> HSKClassifierOutput | tuple:
        """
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
        """
        if output_attentions:
            raise InputError("HS-K gives no attention maps; see `importance` and `evidence`")
        hsk = self.hsk
        features = tag_ids, eojeol_ends, char_ids, morphology, prior_logits
        tokens = hsk.embed(input_ids, attention_mask, *features)
        layout, read = tokens.layout, tokens
        found: dict[str, Any] = {}
        if num_rollouts:
            ends, found = rollouts.sample_cuts(self, tokens, num_rollouts)
        else:
            ends = hsk.cut(tokens, phrase_ends)
        if perturbation is not None:
            change = functional.pad(layout.pack(perturbation), (0, hsk.embeddings.position_size))
            read = tokens._replace(vectors=tokens.vectors + change)
        verdict = self.judge(read, ends[:1])
        if num_rollouts:
            found["rollout_logits"] = rollouts.logits_under_cuts(self, tokens, ends, verdict)
        if num_rollouts and evidence_for is not None:
            found |= rollouts.sample_evidence(self, verdict, evidence_for, num_rollouts)
        if labels is not None:
            targets, known = self.task.targets(labels, self.config.num_labels)
            found["loss"] = -self.task.log_likelihood(verdict.logits, targets, None)[known].mean()
        output = HSKClassifierOutput(
            logits=verdict.logits if self.training else self.limited(verdict.logits),
            phrase_ends=layout.unpack(ends[0].long()),
            importance=layout.unpack(self.importance(verdict)) if output_importance else None,
            evidence=self.evidence(verdict, None) if output_evidence else None,
            hidden_states=self._hidden_states(output_hidden_states, tokens, verdict.phrases),
            **found,
        )
        return output if return_dict else output.to_tuple()
