"""From tokens to phrases: the backbone, the prior, the policy and the hierarchy."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hsk_hf.errors import InputError
from hsk_hf.models.backbones.kinds import BACKBONES
from hsk_hf.models.priors import SEGMENTERS
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.hierarchy import Hierarchy
from hsk_hf.nn.layout import Layout
from hsk_hf.nn.policy import Policy, by_phrase
from hsk_hf.nn.segmentations import Segmentations

# Added to the logit of a cut that nothing may prevent.
CERTAIN = 1e3


class Tokens(NamedTuple):
    batch: Batch
    vectors: Tensor  # [tokens, hidden]
    views: list[Tensor]  # The backbone's frozen vectors, each [eojeols, size].

    @property
    def layout(self) -> Layout:
        return self.batch.layout


class Reader(nn.Module):
    config: Any
    ratio_bias: Tensor  # Moves the prior, and so the policy, to a ratio that the user set.
    decoding_bias: Tensor  # Makes the most probable cuts, too, come at the target ratio.

    def build(self, config: Any) -> Any:
        """Apart from `__init__`, which transformers' classes take over."""
        for name, kinds in (("backbone", BACKBONES), ("prior", SEGMENTERS)):
            if (kind := getattr(config, name)) not in kinds:
                raise InputError(f"{name} is {kind!r}, not one of {', '.join(kinds)}")
        self.config = config
        self.embeddings = BACKBONES[config.backbone](config)
        prior: Any = SEGMENTERS[config.prior](config)
        self.prior = prior.requires_grad_(False)
        self.policy = Policy(config)
        self.hierarchy = Hierarchy(config)
        self.register_buffer("ratio_bias", torch.zeros(()))
        self.register_buffer("decoding_bias", torch.zeros(()))
        return self

    def embed(self, *inputs: Any, **named_inputs: Any) -> Tokens:
        """Takes what the tokenizer returns."""
        window, boost = self.config.window_size, self.config.lead_boost
        return self.embed_batch(Batch(window, *inputs, **named_inputs, lead_boost=boost))

    def embed_batch(self, batch: Batch) -> Tokens:
        views = self.embeddings.views(batch)
        return Tokens(batch, self.embeddings(batch, views), views)

    def logits_of_cuts(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """The policy's and the prior's, as `Segmentations` takes them, for each window."""
        batch, windows = tokens.batch, tokens.layout.window_eojeols
        reach = self.config.max_phrase_length
        if not torch.compiler.is_exporting():
            reach = min(reach, windows.width)
        # Cuts turn on small differences, which half precision would blur.
        with torch.autocast(tokens.vectors.device.type, enabled=False):
            with torch.no_grad():
                gaps = self.prior.gaps(batch) if batch.gaps is None else batch.gaps
                gaps = gaps + self.ratio_bias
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
            return on_tokens(Segmentations(logits, sizes).sample(1), layout)
        return on_tokens(Segmentations(logits + self.decoding_bias, sizes).argmax()[None], layout)


def on_tokens(windows: Tensor, layout: Layout) -> Tensor:
    """[rollouts, windows, eojeols] to [rollouts, tokens]."""
    return layout.on_last_tokens(layout.window_eojeols.unpad(windows.movedim(0, -1)).T)
