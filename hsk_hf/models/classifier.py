"""From phrases to logits, and from the logits back to the words that decided them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hsk_hf.models.encoder import Reader, Tokens
from hsk_hf.models.tasks import task_of
from hsk_hf.models.tasks.base import Task
from hsk_hf.nn import evidence
from hsk_hf.nn.heads import Reading, pick
from hsk_hf.nn.heads.lexicon import Lexicon, LexiconReading
from hsk_hf.nn.heads.novelty import Novelty
from hsk_hf.nn.heads.pooled import NetworkReading
from hsk_hf.nn.heads.probe import Probe, ProbeReading, TextVectors
from hsk_hf.nn.hierarchy import Phrases
from hsk_hf.nn.layout import Groups

# Past this many tokens times labels, only the labels that come close are explained.
MAX_SHARES, CLOSE_LABELS = 2**24, 32


class Verdict(NamedTuple):
    """A batch under one segmentation."""

    tokens: Tokens
    phrases: Phrases
    readings: list[Reading]  # The network's comes first.
    bias: Tensor
    logits: Tensor
    text_vectors: Tensor  # The base's, or without a base the network's.


class Classifier(nn.Module):
    config: Any
    network_scale: Tensor  # With `logit_bias` and the linear parts, fitted after the network.
    logit_bias: Tensor

    def build(self, config: Any, reader: Reader) -> Any:
        """Apart from `__init__`, which transformers' classes take over."""
        self.config, self.hsk, labels = config, reader, config.num_labels
        self.classifier = nn.Linear(config.hidden_size, labels)
        self.lexicon = Lexicon(config.lexicon_size, labels)
        self.probe = Probe(config.probe_size, labels) if config.probe_size else None
        self.novelty = Novelty(config.novelty_size) if config.novelty_size else None
        self.keeper = evidence.EvidencePolicy(config) if config.evidence_size else None
        self.register_buffer("network_scale", torch.ones(()))
        self.register_buffer("logit_bias", torch.zeros(labels))
        return self

    @property
    def task(self) -> Task:
        return task_of(self.config)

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
        """Leave the network alone to answer."""
        self.set_head(Lexicon(0, self.config.num_labels), 1.0, torch.zeros_like(self.logit_bias))
        self.novelty, self.config.novelty_size = None, 0
        self.config.thresholds = self.config.value_range = None

    def judge(self, tokens: Tokens, ends: Tensor) -> Verdict:
        """`ends` is [1, tokens]."""
        layout = tokens.layout
        phrases = self.hsk.hierarchy(tokens.vectors, ends, layout)
        network = self.read_phrases(phrases)
        readings: list[Reading] = [network]
        vectors = TextVectors(tokens.views, layout) if tokens.views else None
        if len(self.lexicon.keys):
            readings.append(LexiconReading(self.lexicon, tokens.batch))
        if self.probe is not None and vectors is not None:
            readings.append(ProbeReading(self.probe, vectors, layout))
        bias = (self.network_scale * self.classifier.bias + self.logit_bias).float()
        logits = sum((reading.logits for reading in readings), bias)
        text_vectors = network.pooled if vectors is None else vectors.directions
        return Verdict(tokens, phrases, readings, bias, logits, text_vectors)

    def read_phrases(self, phrases: Phrases) -> NetworkReading:
        return NetworkReading(
            phrases, self.classifier.weight, self.network_scale, self.config.echo or (0, 0)
        )

    def limited(self, logits: Tensor) -> Tensor:
        """A predicted rating stays on the scale of the ratings."""
        return logits.clamp(*self.config.value_range) if self.config.value_range else logits

    @torch.no_grad()
    def importance(self, verdict: Verdict) -> Tensor:
        """[tokens]: at a phrase's last token, the fall in the answer's log-odds without it."""
        phrases, columns = verdict.phrases, self._close_labels(verdict)
        logits = pick(verdict.logits, columns)[phrases.texts.index]
        favoured = logits.argmax(-1)
        if self.config.format_version == 1:  # It gave the phrase's share of the label's lead.
            shares = phrases.tokens.sum(self._shares(verdict, columns))
            falls = self.task.support(shares, logits, favoured, verdict.bias)[:, 0]
        else:
            rest = sum(reading.without(phrases.tokens, columns) for reading in verdict.readings)
            rest = rest + pick(verdict.bias[None], columns)
            falls = self.task.margin(logits, favoured) - self.task.margin(rest, favoured)
        zeros = falls.new_zeros(phrases.tokens.index.shape[0])
        return zeros.index_copy(0, phrases.tokens.last, falls)

    def keep_logits(self, verdict: Verdict, targets: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the evidence policy's logits, and whether each eojeol speaks for the answer.

        Both are [eojeols, 1 or labels]. In training, the answer is the one in `targets`.
        """
        layout = verdict.tokens.layout
        eojeols, texts = layout.eojeols, layout.text_eojeols
        with torch.no_grad():
            columns = self._close_labels(verdict) if targets is None else None
            logits = pick(verdict.logits, columns)[texts.index]
            wanted = logits if targets is None else targets[texts.index]
            shares = eojeols.sum(self._shares(verdict, columns))
            support = self.task.support(shares, logits, wanted.argmax(-1), verdict.bias)
            if targets is not None:
                support = self.task.reasons(support, wanted)[:, None]
            phrases = Groups(verdict.phrases.tokens.ends[eojeols.last] | texts.ends)
            around = evidence.surroundings(support, texts, phrases)
            start, helps = evidence.starting_logits(around, texts)
        if self.keeper is None:
            return start, helps
        vectors = eojeols.sum(verdict.tokens.vectors.detach()) / eojeols.sizes[:, None]
        return start + self.keeper(around, vectors), helps

    @torch.no_grad()
    def evidence(self, verdict: Verdict, share: float | None) -> Tensor:
        """[texts, length], or [texts, length, labels]: 1 at each token of the evidence."""
        layout = verdict.tokens.layout
        kept = evidence.best_evidence(*self.keep_logits(verdict), layout.text_eojeols, share)
        marks = layout.unpack(kept[layout.eojeols.index].long().T).permute(1, 2, 0)
        return marks if self.task.evidence_per_label else marks[..., 0]

    def answer(
        self, inputs: dict[str, Tensor], explain: bool = True, share: float | None = None
    ) -> dict[str, Tensor]:
        """All that an answer is made of, padded as the tokenizer's `inputs` are."""
        tokens = self.hsk.embed(**inputs)
        verdict = self.judge(tokens, ends := self.hsk.cut(tokens))
        found = {
            "logits": self.limited(verdict.logits),
            "phrase_ends": tokens.layout.unpack(ends[0].long()),
            "text_vectors": verdict.text_vectors,
        }
        if explain:
            found["importance"] = tokens.layout.unpack(self.importance(verdict))
            found["evidence"] = self.evidence(verdict, share)
        if self.novelty is not None:
            found["novelty"] = self.novelty(verdict.text_vectors)
        return found

    def _shares(self, verdict: Verdict, columns: Tensor | None) -> Tensor:
        return torch.stack([reading.shares(columns) for reading in verdict.readings]).sum(0)

    def _close_labels(self, verdict: Verdict) -> Tensor | None:
        labels = self.config.num_labels
        if torch.compiler.is_exporting() or self.task.evidence_per_label or labels <= CLOSE_LABELS:
            return None
        is_large = len(verdict.tokens.vectors) * labels > MAX_SHARES
        return verdict.logits.topk(CLOSE_LABELS).indices.unique() if is_large else None
