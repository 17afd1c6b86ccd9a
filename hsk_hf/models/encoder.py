"""From tokens to phrases: the backbone, the prior, the policy and the hierarchy."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from propcache import cached_property
from torch import Tensor, nn

from hsk_hf.config import ModelConfig
from hsk_hf.errors import choose
from hsk_hf.models.backbones import BACKBONES
from hsk_hf.models.priors import PRIORS
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.hierarchy import Hierarchy, Phrases
from hsk_hf.nn.layout import Layout
from hsk_hf.nn.parser import Parser
from hsk_hf.nn.policy import Policy, by_phrase
from hsk_hf.nn.segmentations import Segmentations
from hsk_hf.text.analyzers import ANALYZERS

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
            return on_tokens(Segmentations(logits, sizes).sample(1), layout)
        best = Segmentations(logits + self.decoding_bias, sizes).argmax(self.config.window_size)
        return on_tokens(best[None], layout)


def on_tokens(windows: Tensor, layout: Layout) -> Tensor:
    """[rollouts, windows, eojeols] to [rollouts, tokens]."""
    return layout.on_last_tokens(layout.window_eojeols.unpad(windows.movedim(0, -1)).T)
