"""A number for each text, such as a rating."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.model.tasks.base import Cells, LabelError, Predictions, Scores, TargetStats, Task

RATING_COLUMNS = ("score", "rating", "stars", "star", "평점", "별점", "점수", "评分")
MAX_VALUE = 1e15
STRATA = 5
FAR_FROM_ZERO = 100  # In standard deviations of the values.


class Regression(Task[float]):
    """The logit is the value, in the user's units."""

    name = "regression"
    problem_type = "regression"
    metric = "pearson"
    max_outputs = 1

    def read(self, cells: Cells, separator: str | None = None) -> list[float | None]:
        values = [None if cell is None else _number(cell) for cell in cells]
        for row, (cell, value) in enumerate(zip(cells, values, strict=True)):
            if cell is not None and value is None:
                raise LabelError(row, f"the rating {cell!r:.40} is not a number")
        return values

    def resembles(self, cells: Cells, column: str) -> bool:
        values = {_number(cell) for cell in cells if cell is not None}
        if None in values or len(values) < 4:
            return False
        return column.casefold() in RATING_COLUMNS or any(value % 1 for value in values if value)

    def outputs(self, labels: Sequence[float]) -> list[str]:
        return ["value"]

    def strata(self, labels: Sequence[float]) -> list[str]:
        edges = np.quantile(labels, np.linspace(0, 1, STRATA + 1)[1:-1])
        return list(map(str, np.searchsorted(edges, labels)))

    def encode(self, labels: Sequence[float | None], outputs: Sequence[str]) -> np.ndarray:
        """Return the values, with NaN for a missing one, since -100 may be a value."""
        return np.array(labels, np.float64).reshape(-1, 1)

    def check(self, labels: Sequence[float]) -> None:
        if len(set(labels)) < 2:
            raise InputError(f"every row has the value {labels[0]:.15g}; training needs two")

    def targets(self, labels: Tensor, outputs: int, offset: float = 0) -> tuple[Tensor, Tensor]:
        exact = labels if labels.is_mps else labels.double()
        values = (exact - offset).float() if offset else labels.float()
        values = values.reshape(len(labels), outputs)
        return values.nan_to_num(), ~values.isnan().any(-1)

    def log_likelihood(self, logits: Tensor, targets: Tensor, stats: TargetStats | None) -> Tensor:
        """Return the negative squared error: standardized, or without `stats` as it is."""
        errors = (logits - targets) / (1 if stats is None else stats.deviation)
        return -errors.square().mean(-1)

    def expectations(self, logits: Tensor) -> Tensor:
        return logits

    def target_stats(self, targets: Tensor) -> TargetStats:
        return TargetStats(targets.mean(0), targets.std(0, correction=0).clamp(min=1e-9))

    def start(self, stats: TargetStats) -> tuple[float, Tensor]:
        return stats.deviation.mean().item(), stats.mean

    def teacher_targets(self, teacher_logits: Tensor, temperature: float) -> Tensor:
        return teacher_logits.float()

    def linear_targets(self, targets: Tensor) -> Tensor:
        return targets

    def value_offset(self, labels: np.ndarray) -> float:
        values = labels[~np.isnan(labels)]
        is_far = len(values) and abs(values.mean()) > FAR_FROM_ZERO * values.std()
        return float(values.mean()) if is_far else 0

    def value_range(self, labels: np.ndarray) -> list[float]:
        return [float(np.nanmin(labels)), float(np.nanmax(labels))]

    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        return logits[:, 0]

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """Return the shares, negated for a low rating, whose evidence is what lowers it."""
        return torch.where(logits >= origin, shares, -shares)[:, :1]

    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        """Return how near the middle of the range a value is, where a model in doubt answers."""
        low, high = config.value_range or (0, 10)
        place = ((logits[:, 0] - low) / (high - low)).clamp(0, 1)
        return 4 * place * (1 - place)

    def score(self, predictions: Predictions) -> Scores:
        guesses, answers = predictions.logits[:, 0].double(), predictions.targets[:, 0].double()
        centred = [values - values.mean() for values in (guesses, answers)]
        return {
            "pearson": torch.cosine_similarity(centred[0], centred[1], 0, 1e-30).item(),
            "mae": (guesses - answers).abs().mean().item(),
        }


def _number(cell: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return value if abs(value := float(cell)) < MAX_VALUE else None
    return None
