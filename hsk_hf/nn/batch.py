"""The tokenizer's output without its padding, as every layer reads it."""

import torch
from propcache import cached_property
from torch import Tensor

from hsk_hf.errors import InputError
from hsk_hf.nn.layout import Groups, Layout, Letters
from hsk_hf.nn.table import present
from hsk_hf.tokens.morphology import BOUND, ENDING, HEAD, Ending

# The parser reads a longer sentence in pieces.
MAX_SENTENCE_WORDS = 80


class Batch:
    def __init__(
        self,
        window_size: int,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        tag_ids: Tensor | None,
        eojeol_ends: Tensor | None,
        char_ids: Tensor | None,
        morphology: Tensor | None,
        prior_logits: Tensor | None = None,
        *,
        lead_boost: float | None = 0,
    ) -> None:
        if tag_ids is None or eojeol_ends is None or char_ids is None or morphology is None:
            raise InputError(
                "HS-K needs all that HSKTokenizer returns: call model(**inputs). Tools that pass "
                "only input_ids, such as transformers-interpret, cannot use it; SHAP can"
            )
        mask = input_ids.bool() if attention_mask is None else attention_mask  # Padding is piece 0.
        self._window_size, self._lead_boost = window_size, lead_boost
        self._padded = input_ids, mask, tag_ids, eojeol_ends, char_ids, morphology
        layout = Layout(mask, eojeol_ends, morphology[..., ENDING], window_size, lead_boost)
        self.layout = layout
        self.input_ids, self.tag_ids = layout.pack(input_ids), layout.pack(tag_ids)
        self.char_ids = layout.pack(char_ids)
        self.morphology = layout.pack(morphology)[layout.eojeols.last]  # One row per eojeol.
        self.prior_logits = prior_logits

    @classmethod
    def unwindowed(cls, inputs: dict[str, Tensor], lead_boost: float | None = None) -> "Batch":
        """For the parts that read no windows: the base, the parser and the lexicon."""
        return cls(inputs["input_ids"].shape[1], **inputs, lead_boost=lead_boost)

    def keeping(self, kept: Tensor) -> "Batch":
        """A copy of the texts for each of [copies, texts, length], without the other tokens."""
        ids, _, *rest = (one.repeat(len(kept), *[1] * (one.ndim - 1)) for one in self._padded)
        return Batch(self._window_size, ids, kept.flatten(0, 1), *rest, lead_boost=self._lead_boost)

    @cached_property
    def spelling(self) -> tuple[Tensor, Tensor]:
        """All letters in order, and the token of each."""
        written = self.char_ids * self.layout.pack(self.layout.visible)[:, None]
        places, tokens = present(written)
        return written.flatten()[places].long(), tokens

    @cached_property
    def letters(self) -> Letters:
        (points, tokens), eojeols = self.spelling, self.layout.eojeols
        return Letters(points, eojeols.index[tokens], eojeols.count)

    @cached_property
    def sentence_ends(self) -> Tensor:
        return (self.morphology[:, ENDING] == Ending.SENTENCE) | self.layout.text_eojeols.ends

    @cached_property
    def units(self) -> Groups:
        """Eojeols by what is kept or dropped as one: a predicate with its negator, or one word."""
        return Groups((self.morphology[:, HEAD] < BOUND) | self.layout.text_eojeols.ends)

    @cached_property
    def sentences(self) -> Groups:
        """Eojeols by sentence."""
        whole = Groups(self.sentence_ends)
        if not torch.compiler.is_exporting() and whole.width <= MAX_SENTENCE_WORDS:
            return whole
        return Groups(whole.ends | (whole.offset % MAX_SENTENCE_WORDS == MAX_SENTENCE_WORDS - 1))
