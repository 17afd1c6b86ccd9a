"""Tokens to phrases to a text. The cuts decide which tokens attend to each other."""

from typing import NamedTuple

from torch import Tensor, nn

from hsk_hf.config import ModelConfig
from hsk_hf.nn.attention import Pooling, SelfAttention, TransformerLayer
from hsk_hf.nn.layout import Groups, Layout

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
