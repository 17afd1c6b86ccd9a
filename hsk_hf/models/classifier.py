"""The classifier: a phrase encoder, three heads whose logits are added up, and a task."""

import dataclasses
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError, choose
from hsk_hf.models import explanations, rollouts
from hsk_hf.models.encoder import PhraseEncoder, Tokens
from hsk_hf.models.state import ClassifierState
from hsk_hf.models.tasks import task_of
from hsk_hf.models.tasks.base import Task
from hsk_hf.nn.evidence import EvidencePolicy
from hsk_hf.nn.heads.interface import HeadOutput
from hsk_hf.nn.heads.lexicon import Lexicon, LexiconOutput
from hsk_hf.nn.heads.novelty import Novelty
from hsk_hf.nn.heads.pooled import NetworkOutput
from hsk_hf.nn.heads.probe import Probe, ProbeOutput, TextVectors
from hsk_hf.nn.hierarchy import Phrases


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
