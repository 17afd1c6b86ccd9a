"""One label for each text."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.errors import InputError
from hsk_hf.models.tasks import base
from hsk_hf.models.tasks.base import NO_LABEL, LabelError, Spread, Task

logger = logging.getLogger(__name__)

# Ridge regression to 0 and 1 needs about this factor to become logits.
RIDGE_TO_LOGITS = 6.0
# A rarer class is trained as if it had this share of an average class's rows. Making up for all
# of its rarity would have the network name it far more often than it occurs.
RAREST = 0.5
TEMPERATURES = torch.logspace(-1, 1, 201)


class SingleLabel(Task):
    name = "single-label"
    problem_type = "single_label_classification"
    metric = "macro_f1"
    max_outputs = 5000
    softens = True
    fits_bias = False  # It would favour the common classes again.

    def read(self, cells: Sequence[Any]) -> list[Any]:
        for row, cell in enumerate(cells):
            if isinstance(cell, list | tuple):
                raise LabelError(row, "the label is a list; for several, pass --task multi-label")
        return [None if cell is None else base.label_name(cell) for cell in cells]

    def resembles(self, cells: Sequence[Any], column: str) -> bool:
        """Any task's cells could be classes, so only two or a few names are a sign."""
        names = {str(cell) for cell in cells}
        is_word = [name.isalpha() for name in names]
        return len(names) == 2 or (all(is_word) and "None" not in names)

    def outputs(self, labels: Sequence[Any]) -> list[str]:
        return base.in_order(labels)

    def strata(self, labels: Sequence[Any]) -> list[str]:
        return list(labels)

    def encode(self, labels: Sequence[Any], outputs: Sequence[str]) -> np.ndarray:
        ids = {name: index for index, name in enumerate(outputs)}
        return np.array([NO_LABEL if label is None else ids[label] for label in labels], np.int64)

    def encode_cells(
        self, cells: Sequence[Any], names: Sequence[str] | None, outputs: Sequence[str]
    ) -> np.ndarray:
        """A label is one of the model's names if all are, and otherwise an index."""
        if any(isinstance(cell, list) for cell in cells):
            raise InputError('the labels are lists: set problem_type="multi_label_classification"')
        present = set(cells) - {None, NO_LABEL} - ({-1} if names else set())
        spelled = {cell: names[cell] if names else str(cell) for cell in present}
        if not set(spelled.values()) <= set(outputs):
            if unknown := [cell for cell in present if cell not in range(len(outputs))]:
                raise InputError(f"the label {unknown[0]!r} is not one of the model's: {outputs}")
            spelled = {cell: outputs[int(cell)] for cell in present}
        return self.encode([spelled.get(cell) for cell in cells], outputs)

    def check(self, labels: Sequence[Any]) -> None:
        lone = [name for name, count in Counter(labels).items() if count == 1]
        if len(lone) > max(20, len(labels) / 2):
            raise InputError(
                f"{len(lone)} labels occur only once; is --label-column the right one?"
            )
        super().check(labels)
        if lone:
            shown = ", ".join(lone[:10])
            logger.warning("classes of one row cannot be both learned and validated: %s", shown)

    def targets(self, labels: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
        if labels.ndim > 1 or (labels.is_floating_point() and labels.frac().any()):
            raise InputError(
                "these labels are not class numbers; set the config's problem_type to "
                '"multi_label_classification" or "regression"'
            )
        known = labels != NO_LABEL
        chosen = labels.long()[:, None] == torch.arange(outputs, device=labels.device)
        return chosen.float(), known

    def log_likelihood(self, logits: Tensor, targets: Tensor, spread: Spread | None) -> Tensor:
        return (logits.log_softmax(-1) * targets).sum(-1)

    def expectations(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def spread(self, targets: Tensor) -> Spread:
        mean, deviation = super().spread(targets)
        return Spread(mean / mean.sum(), deviation)

    def offsets(self, spread: Spread) -> Tensor:
        return spread.mean.clamp(min=RAREST / len(spread.mean)).log()

    def soften(self, targets: Tensor, spread: Spread, smoothing: float) -> Tensor:
        return targets.lerp(spread.mean, smoothing)

    def row_weights(self, targets: Tensor) -> Tensor:
        """Classes count equally, as they do in macro-F1."""
        weights = targets @ (1 / targets.sum(0).clamp(min=1))
        return weights / weights.mean()

    def linear_targets(self, targets: Tensor) -> Tensor:
        return RIDGE_TO_LOGITS * targets

    def finish_calibration(self, logits: Tensor, targets: Tensor) -> tuple[float, dict[str, Any]]:
        """Rows count equally here, so that a score is the chance that its label is right."""
        right = (logits.argmax(-1) == targets.argmax(-1)).float()
        fits = [
            functional.binary_cross_entropy(best.clamp(1e-4, 1 - 1e-4), right, reduction="sum")
            for best in ((factor * logits).softmax(-1).amax(-1) for factor in TEMPERATURES)
        ]
        doubt = 2 * TEMPERATURES.log() ** 2
        return TEMPERATURES[(torch.stack(fits) + doubt).argmin()].item(), {}

    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        own = logits.gather(1, favoured[:, None])[:, 0]
        return own - _rivals(logits, favoured).logsumexp(-1)

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """Each rival counts by how close it comes."""
        against = (shares * _rivals(logits, favoured).softmax(-1)).sum(-1, keepdim=True)
        return shares.gather(1, favoured[:, None]) - against

    def doubt(self, logits: Tensor, config: Any) -> Tensor:
        first, second = logits.float().softmax(-1).topk(2).values.T
        return 1 - (first - second)

    def decide(self, logits: Tensor, config: Any) -> list[dict[str, Any]]:
        names = [config.id2label[index] for index in range(logits.shape[1])]
        chances = logits.float().softmax(-1)
        return [
            {
                "label": names[index],
                "score": row[index],
                "scores": dict(zip(names, row, strict=True)),
                "unsure": doubt > 1 - base.TOSS_UP,
            }
            for doubt, index, row in zip(
                self.doubt(logits, config).tolist(),
                chances.argmax(-1).tolist(),
                chances.tolist(),
                strict=True,
            )
        ]

    def score(self, logits: Tensor, targets: Tensor, config: Any) -> dict[str, float]:
        """Macro-F1 is over the labels that occur in the answers or the guesses."""
        confidences, guesses = logits.softmax(-1).max(-1)
        right = guesses == targets.argmax(-1)
        hits, guessed, wanted = _counts(logits, targets)
        return {
            "accuracy": right.double().mean().item(),
            "macro_f1": base.f1_scores(hits, guessed, wanted)[guessed + wanted > 0].mean().item(),
            "ece": base.calibration_error(confidences.double().numpy(), right.numpy()),
        }

    def details(self, logits: Tensor, targets: Tensor, config: Any, names: list[str]) -> dict:
        cells = targets.argmax(-1) * len(names) + logits.argmax(-1)
        confusion = torch.bincount(cells, minlength=len(names) ** 2).view(len(names), -1)
        by_class = base.per_class(names, *_counts(logits, targets))
        return {"per_class": by_class, "confusion": confusion.tolist()}


def _rivals(logits: Tensor, favoured: Tensor) -> Tensor:
    is_own = favoured[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return logits.masked_fill(is_own, -1e9)


def _counts(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    guesses, answers, size = logits.argmax(-1), targets.argmax(-1), targets.shape[1]
    hits = answers[guesses == answers].bincount(minlength=size)
    return hits, guesses.bincount(minlength=size), answers.bincount(minlength=size)
