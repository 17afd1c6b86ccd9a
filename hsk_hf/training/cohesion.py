"""A reward for phrases that needs no annotation: eojeols of one phrase predict each other."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hsk_hf.tokens.batches import Example
from hsk_hf.tokens.morphology import BOUND, ENDING, HEAD, Ending, Head

SMOOTHING, SHARPNESS = 0.5, 4.0


class Cohesion:
    """How much better the next eojeol's kind is guessed from this one's ending than from nothing.

    That is their pointwise mutual information, counted in the user's own texts.
    """

    def __init__(self, sample: Sequence[Example]) -> None:
        counts = np.full((len(Ending), len(Head)), SMOOTHING)
        for example in sample:
            words = np.asarray(example["morphology"])[np.asarray(example["eojeol_ends"]) > 0]
            np.add.at(counts, (words[:-1, ENDING], words[1:, HEAD] % BOUND), 1)
        joint = counts / counts.sum()
        gains = np.log(joint / joint.sum(0) / joint.sum(1, keepdims=True))
        self._gains = torch.from_numpy(gains).float()

    def best_logits(self) -> Tensor:
        """[ending, head]: the logits of a cut that this reward alone would lead to.

        Sampling would take thousands of steps to find them, so the policy starts there.
        """
        return -SHARPNESS * self._gains

    def rewards(self, inputs: dict[str, Tensor], ends: Tensor) -> Tensor:
        """[rollouts, texts]: the gain over the gaps that `ends` leaves inside a phrase."""
        rows, places = inputs["eojeol_ends"].nonzero(as_tuple=True)
        words = inputs["morphology"][rows, places].long()
        gains = self._gains.to(ends.device)[words[:, ENDING], words[:, HEAD].roll(-1) % BOUND]
        totals = torch.zeros(ends.shape[:2], device=ends.device)
        return totals.index_add(1, rows, gains * (1 - ends[:, rows, places]))
