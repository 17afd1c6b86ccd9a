"""Space dropout, since writers space Korean differently, and far less in the North and China."""

import torch
from torch import Tensor

from hsk_hf.tokens.morphology import ENDING, Ending


def drop_spaces(inputs: dict[str, Tensor], share: float) -> dict[str, Tensor]:
    """Join eojeols within sentences. Each text loses its own share, `share` on average."""
    if not share:
        return inputs
    ends = inputs["eojeol_ends"]
    draws = torch.rand(len(ends), 1 + ends.shape[1], device=ends.device)
    kept = draws[:, 1:] >= 2 * share * draws[:, :1]
    kept |= inputs["morphology"][..., ENDING] == Ending.SENTENCE
    return inputs | {
        name: inputs[name] * kept for name in ("eojeol_ends", "phrase_ends") if name in inputs
    }
