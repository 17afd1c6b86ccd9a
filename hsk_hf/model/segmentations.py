"""A distribution over the ways to cut sequences into phrases."""

import numpy as np
import torch
from propcache import cached_property
from torch import Tensor
from torch.nn import functional

IMPOSSIBLE = -1e9


def viterbi(phrases: Tensor) -> Tensor:
    """For each start, the extent of the first phrase on the best way from there to the end."""
    sequences, width, reach = phrases.shape
    totals = phrases.cpu().numpy().copy()  # The steps are many and small, which suits numpy.
    best = np.zeros((sequences, width + reach), totals.dtype)
    for start in reversed(range(width)):
        totals[:, start] += best[:, start + 1 : start + 1 + reach]
        best[:, start] = totals[:, start].max(1)
    return torch.from_numpy(totals.argmax(2)).to(phrases.device)


class Segmentations:
    """The policy's sequence of `inside` and `end` actions, without a step per action.

    `logits[n, s, d]` is the logit of `end` at position s + d of sequence n, given that the open
    phrase began at s. `end` is forced at the largest d and at the end of a sequence.
    A segmentation is a boolean tensor [..., sequences, positions], true where a phrase ends.
    """

    def __init__(self, logits: Tensor, lengths: Tensor) -> None:
        self.logits, self.lengths = logits.float(), lengths
        _, width, reach = logits.shape
        self._positions = torch.arange(width, device=logits.device)
        self._extents = torch.arange(reach, device=logits.device)
        remaining = lengths.unsqueeze(1) - self._positions
        self._real, self._longest = remaining > 0, (remaining - 1).clamp(0, reach - 1)
        longest = self._longest.unsqueeze(2)
        reached = functional.pad(functional.logsigmoid(-self.logits).cumsum(-1), (1, -1))
        ends = functional.logsigmoid(self.logits) * (self._extents < longest)
        # log P(the phrase that begins at s ends at s + d)
        self.phrases = (reached + ends).masked_fill(self._extents > longest, IMPOSSIBLE)

    def shifted(self, bias: Tensor | float) -> "Segmentations":
        return Segmentations(self.logits + bias, self.lengths)

    def sample(self, count: int) -> Tensor:
        """Draw a phrase for every possible start at once, then keep those on the path from 0."""
        cumulative = self.phrases.detach().exp().cumsum(-1)
        draws = torch.rand(count, *cumulative.shape[:2], 1, device=cumulative.device)
        return self._follow((draws >= cumulative).sum(-1).minimum(self._longest))

    def argmax(self, max_width: int = 0) -> Tensor:
        """The most probable segmentation. An exported graph needs a bound on the width."""
        return self._follow(viterbi(self.phrases.detach()), max_width)

    def log_prob(self, ends: Tensor) -> Tensor:
        """Each phrase's log-probability, at its last position. They add up to the whole's."""
        reach = len(self._extents)
        starts = (ends.roll(1, -1) * self._positions).cummax(-1).values
        extents = self._positions - starts
        table = self.phrases.flatten(1).expand(*ends.shape[:-1], -1)
        chosen = table.gather(-1, starts * reach + extents.clamp(max=reach - 1))
        return chosen.masked_fill(extents >= reach, IMPOSSIBLE) * ends

    def mean_count(self) -> Tensor:
        """The expected number of phrases."""
        return self._starts.sum(-1)

    def entropy(self) -> Tensor:
        return self._expect(-self.phrases)

    def kl(self, other: "Segmentations") -> Tensor:
        return self._expect(self.phrases - other.phrases)

    def _expect(self, values: Tensor) -> Tensor:
        """The expected sum of `values` over a segmentation's phrases."""
        return (self._starts * (self.phrases.exp() * values).sum(-1)).sum(-1)

    @cached_property
    def _starts(self) -> Tensor:
        """P(a phrase begins at s), which solves starts = [1, 0, ...] + starts @ jumps."""
        sequences, width, reach = self.phrases.shape
        targets = (self._positions[:, None] + self._extents + 1).expand(sequences, -1, -1)
        jumps = self.phrases.new_zeros(sequences, width, width + reach)
        jumps = jumps.scatter(-1, targets, self.phrases.exp())[..., :width]
        first = (self._positions == 0).to(jumps.dtype).expand(sequences, 1, -1)
        starts = torch.linalg.solve_triangular(
            -jumps, first, upper=True, left=False, unitriangular=True
        )
        return starts[:, 0] * self._real

    def _follow(self, extents: Tensor, max_width: int = 0) -> Tensor:
        """Walk from position 0 by doubling the jumps, in log(width) steps."""
        width = self._positions.shape[0]
        jump = functional.pad(self._positions + extents + 1, (0, 1))  # The end leads back to 0.
        # In floats, since Apple's GPUs have no such maximum of 64-bit integers.
        reached = functional.pad(torch.zeros_like(extents, dtype=torch.float), (1, 0), value=1)
        for _ in range((max_width if torch.compiler.is_exporting() else width).bit_length()):
            reached = reached.scatter_reduce(-1, jump, reached, "amax")
            jump = jump.gather(-1, jump)
        return reached[..., 1:].bool() & self._real
