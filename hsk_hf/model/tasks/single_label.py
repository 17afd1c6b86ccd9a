"""One label for each text."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.model.tasks import base
from hsk_hf.model.tasks.base import (
    NO_LABEL,
    Cells,
    LabelError,
    Predictions,
    Scorer,
    Scores,
    TargetStats,
    Task,
)
from hsk_hf.text.display import label_name

logger = logging.getLogger(__name__)

# Ridge regression to 0 and 1 needs about this factor to become logits.
RIDGE_TO_LOGITS = 6.0
TEMPERATURES = torch.logspace(-1, 1, 201)


class SingleLabel(Task[str]):
    name = "single-label"
    problem_type = "single_label_classification"
    metric = "macro_f1"
    max_outputs = 5000
    smooths = True
    fits_bias = False  # It would favour the common classes again.

    def read(self, cells: Cells, separator: str | None = None) -> list[str | None]:
        """Return each cell's label. Annotation tools write it as a list of one."""
        lists = [cell if isinstance(cell, list | tuple) else [cell] for cell in cells]
        for row, labels in enumerate(lists):
            if len(labels) > 1:
                raise LabelError(
                    row, "it has several labels, which need a model trained with --task multi-label"
                )
        firsts = (next(iter(labels), None) for labels in lists)
        return [None if cell is None else label_name(cell) or None for cell in firsts]

    def resembles(self, cells: Cells, column: str) -> bool:
        """Return whether there are two classes, or only words. Any cells could be classes."""
        names = {str(cell) for cell in cells}
        is_word = [name.isalpha() for name in names]
        return len(names) == 2 or (all(is_word) and "None" not in names)

    def outputs(self, labels: Sequence[str]) -> list[str]:
        return base.in_order(labels)

    def strata(self, labels: Sequence[str]) -> list[str]:
        return list(labels)

    def encode(self, labels: Sequence[str | None], outputs: Sequence[str]) -> np.ndarray:
        ids = {name: index for index, name in enumerate(outputs)}
        return np.array([NO_LABEL if label is None else ids[label] for label in labels], np.int64)

    def cell_encoder(self, cells: Cells, config: ModelConfig) -> Callable[[Cells], np.ndarray]:
        """Return an encoder that takes numbers for names if all are names, or else for indices."""
        if any(isinstance(cell, list) for cell in cells):
            raise InputError('the labels are lists: set problem_type="multi_label_classification"')
        by_name, names = config.label2id, config.labels
        numbers = {cell for cell in cells if not isinstance(cell, str)} - {None, NO_LABEL}
        are_names = all(str(number) in by_name for number in numbers)
        are_indices = numbers <= set(range(len(names)))
        if are_names and are_indices and any(by_name[str(n)] != n for n in numbers):
            logger.warning("the labels could be names or indices, and are taken for names")

        def index(cell: Any) -> int:
            if cell in (None, NO_LABEL):
                return NO_LABEL
            if isinstance(cell, str) or (numbers and are_names):
                if str(cell) in by_name:
                    return by_name[str(cell)]
            elif cell in range(len(names)):
                return int(cell)
            raise InputError(f"the label {cell!r} is not one of the model's: {names}")

        return lambda cells: np.array(list(map(index, cells)), np.int64)

    def check(self, labels: Sequence[str]) -> None:
        lone = [name for name, count in Counter(labels).items() if count == 1]
        if len(lone) > max(20, len(labels) / 2):
            raise InputError(
                f"{len(lone)} labels occur only once; is --label-column the right one?"
            )
        super().check(labels)
        if lone:
            shown = ", ".join(lone[:10])
            logger.warning("classes of one row cannot be both learned and validated: %s", shown)

    def targets(self, labels: Tensor, outputs: int, offset: float = 0) -> tuple[Tensor, Tensor]:
        if labels.ndim > 1 or (labels.is_floating_point() and labels.frac().any()):
            raise InputError(
                "these labels are not class numbers; set the config's problem_type to "
                '"multi_label_classification" or "regression"'
            )
        known = labels != NO_LABEL
        chosen = labels.long()[:, None] == torch.arange(outputs, device=labels.device)
        return chosen.float(), known

    def log_likelihood(self, logits: Tensor, targets: Tensor, stats: TargetStats | None) -> Tensor:
        return (logits.log_softmax(-1) * targets).sum(-1)

    def expectations(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def target_stats(self, targets: Tensor) -> TargetStats:
        mean, deviation = super().target_stats(targets)
        return TargetStats(mean / mean.sum(), deviation)

    def offsets(self, stats: TargetStats) -> Tensor:
        return stats.mean.log()

    def smooth(self, targets: Tensor, stats: TargetStats, smoothing: float) -> Tensor:
        return targets.lerp(stats.mean, smoothing)

    def row_weights(self, targets: Tensor) -> Tensor:
        """Return weights under which classes count equally, as they do in macro-F1."""
        weights = targets @ (1 / targets.sum(0).clamp(min=1))
        return weights / weights.mean()

    def linear_targets(self, targets: Tensor) -> Tensor:
        return RIDGE_TO_LOGITS * targets

    def calibrate(self, logits: Tensor, targets: Tensor) -> tuple[float, None]:
        """Fit the temperature on unweighted rows, so that a score is its chance to be right."""
        right = (logits.argmax(-1) == targets.argmax(-1)).float()
        fits = [
            functional.binary_cross_entropy(best.clamp(1e-4, 1 - 1e-4), right, reduction="sum")
            for best in ((factor * logits).softmax(-1).amax(-1) for factor in TEMPERATURES)
        ]
        penalty = 2 * TEMPERATURES.log() ** 2
        return TEMPERATURES[(torch.stack(fits) + penalty).argmin()].item(), None

    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        chosen = logits.gather(1, favoured[:, None])[:, 0]
        return chosen - _rivals(logits, favoured).logsumexp(-1)

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """Return the favoured class's share less its rivals', weighted by their probability."""
        against = (shares * _rivals(logits, favoured).softmax(-1)).sum(-1, keepdim=True)
        return shares.gather(1, favoured[:, None]) - against

    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        first, second = logits.float().softmax(-1).topk(2).values.T
        return 1 - (first - second)

    def score(self, predictions: Predictions) -> Scores:
        answers, guesses = _classes(predictions)
        confidences = predictions.logits.softmax(-1).amax(-1).double().numpy()
        error = base.calibration_error(confidences, guesses == answers)
        return label_scores(answers, guesses) | {"ece": error}

    def details(self, predictions: Predictions, names: list[str]) -> dict[str, Any]:
        from sklearn.metrics import confusion_matrix

        answers, guesses = _classes(predictions)
        return {
            "per_class": base.per_class_scores(answers, guesses, names),
            "confusion": confusion_matrix(answers, guesses, labels=range(len(names))).tolist(),
        }

    def resample_scorer(self, predictions: Predictions) -> Scorer:
        from scipy.sparse import eye_array

        one_hot = eye_array(predictions.targets.shape[1], format="csr")
        return base.f1_scorer(*(one_hot[classes] for classes in _classes(predictions)))


def label_scores(answers: np.ndarray, guesses: np.ndarray) -> Scores:
    """Return accuracy, and macro-F1 over the labels that occur in the answers or the guesses."""
    from sklearn.metrics import accuracy_score, f1_score

    return {
        "accuracy": float(accuracy_score(answers, guesses)),
        "macro_f1": float(f1_score(answers, guesses, average="macro")),
    }


def _classes(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's true class and its predicted one."""
    return predictions.targets.argmax(-1).numpy(), predictions.logits.argmax(-1).numpy()


def _rivals(logits: Tensor, favoured: Tensor) -> Tensor:
    is_favoured = favoured[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return logits.masked_fill(is_favoured, -1e9)
