"""The interface of a task: its labels, loss and scores, and what the tasks' scores share.

scikit-learn is imported where it is used, since prediction should not wait for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The label of a row that has none, as PyTorch's losses expect it.
NO_LABEL = -100
CALIBRATION_BINS = 15

Cells: TypeAlias = Sequence[Any]  # A column of a user's table, which may hold anything.
Scores: TypeAlias = dict[str, float]
Scorer: TypeAlias = Callable[[np.ndarray], Scores]  # Scores the rows with these indices.
Label = TypeVar("Label")  # One row's label: a name, a tuple of names, or a number.


class LabelError(InputError):
    """A cell that holds no label of this task. The reader adds where it is."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class TargetStats(NamedTuple):
    """The mean and the standard deviation of the training targets, for each output."""

    mean: Tensor
    deviation: Tensor


class Predictions(NamedTuple):
    """Rows to be scored. `targets` may have more outputs than the model."""

    logits: Tensor  # [texts, outputs]
    targets: Tensor
    thresholds: Tensor  # Like `logits`: the probability from which a multi-label model says yes.

    @classmethod
    def of(cls, logits: Tensor, targets: Tensor, thresholds: list[float] | None = None) -> Self:
        return cls(logits, targets, logits.new_tensor(thresholds or 0.5).expand_as(logits))

    def take(self, rows: Tensor | np.ndarray | list[int]) -> "Predictions":
        return Predictions(*(column[rows] for column in self))


class Task(ABC, Generic[Label]):
    """What depends on the kind of label. `logits` and `targets` are [..., texts, outputs]."""

    name: ClassVar[str]
    problem_type: ClassVar[str]
    metric: ClassVar[str]  # The score that picks the best checkpoint.
    max_outputs: ClassVar[int]
    blank_is_answer: ClassVar[bool] = False  # Whether an empty cell says "none of the labels".
    evidence_per_label: ClassVar[bool] = False
    reward_scale: ClassVar[float] = 1.0  # Brings the log-likelihood to about that of one label.
    smooths: ClassVar[bool] = False  # Whether `smooth` does anything.
    fits_bias: ClassVar[bool] = True  # Whether calibration may move each output as a whole.

    # From a table to targets.

    @abstractmethod
    def read(self, cells: Cells, separator: str | None = None) -> Sequence[Label | None]:
        """Return the label in each cell, or None where there is none."""

    def separator(self, cells: Cells, known: str | None = None) -> str | None:
        """Return the mark between the labels in a cell. `known` is the one that a model saved."""
        return None

    @abstractmethod
    def resembles(self, cells: Cells, column: str) -> bool:
        """Return whether the cells look as if they were meant for this task."""

    @abstractmethod
    def outputs(self, labels: Sequence[Label]) -> list[str]:
        """Return the names of the model's outputs for these labels."""

    @abstractmethod
    def strata(self, labels: Sequence[Label]) -> list[str]:
        """Return each row's stratum, whose share a stratified split keeps."""

    @abstractmethod
    def encode(self, labels: Sequence[Label | None], outputs: Sequence[str]) -> np.ndarray:
        """Return the model's `labels` input. None becomes `NO_LABEL`."""

    def cell_encoder(self, cells: Cells, config: ModelConfig) -> Callable[[Cells], np.ndarray]:
        """Return an encoder for every split of a dataset that writes its labels as `cells` do."""
        return lambda cells: self.encode(self.read(cells), config.labels)

    def check(self, labels: Sequence[Label]) -> None:
        """Refuse labels from which nothing can be learned."""
        if len(set(labels)) < 2:
            raise InputError(f"every row has the label {labels[0]!r}; training needs two classes")
        if (count := len(self.outputs(labels))) > self.max_outputs:
            raise InputError(f"the data has {count:,} classes; the limit is {self.max_outputs:,}")

    def targets(self, labels: Tensor, outputs: int, offset: float = 0) -> tuple[Tensor, Tensor]:
        """Return the targets, and which rows have any. `offset` is the config's `value_offset`."""
        values = labels.float().reshape(len(labels), outputs)
        known = ~((values == NO_LABEL) | values.isnan()).all(-1)
        return values.nan_to_num() * known[:, None], known

    # Training.

    @abstractmethod
    def log_likelihood(self, logits: Tensor, targets: Tensor, stats: TargetStats | None) -> Tensor:
        """Return the log-likelihood of each text, [..., texts]; the loss is its negative."""

    @abstractmethod
    def expectations(self, logits: Tensor) -> Tensor:
        """Return the expected targets: probabilities, or values."""

    def target_stats(self, targets: Tensor) -> TargetStats:
        mean = (targets.sum(0) + 1) / (len(targets) + 2)
        return TargetStats(mean, (mean * (1 - mean)).sqrt())

    def start(self, stats: TargetStats) -> tuple[float, Tensor]:
        """Return the scale and the bias with which an untrained network predicts the mean."""
        return 1.0, torch.zeros_like(stats.mean)

    def offsets(self, stats: TargetStats) -> Tensor:
        """Return the logit adjustment for training, so that no class wins for being common."""
        return torch.zeros_like(stats.mean)

    def smooth(self, targets: Tensor, stats: TargetStats, smoothing: float) -> Tensor:
        return targets

    def teacher_targets(self, teacher_logits: Tensor, temperature: float) -> Tensor:
        return self.expectations(teacher_logits.float() / temperature)

    def row_weights(self, targets: Tensor) -> Tensor:
        """Return each row's sample weight for the linear heads. Their mean is one."""
        return torch.ones(len(targets))

    @abstractmethod
    def linear_targets(self, targets: Tensor) -> Tensor:
        """Return the targets for ridge regression, on the scale of the logits."""

    def value_offset(self, labels: np.ndarray) -> float:
        """Return what to subtract from the labels, so that single precision can hold them."""
        return 0

    def value_range(self, labels: np.ndarray) -> list[float] | None:
        return None

    def calibrate(self, logits: Tensor, targets: Tensor) -> tuple[float, list[float] | None]:
        """Return an inverse temperature and each label's threshold, fitted to validation rows."""
        return 1.0, None

    # Answers.

    @abstractmethod
    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        """Return [items]: the log-odds of each item's `favoured` output, or the value."""

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """Return [items, 1 or labels]: how far each item's `shares` support its text's answer.

        `origin` is the logits of an average text.
        """
        return shares

    @abstractmethod
    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        """Return [texts], from 0 for a certain answer to 1."""

    # Scores.

    @abstractmethod
    def score(self, predictions: Predictions) -> Scores:
        """Return the scores that are one number each."""

    def details(self, predictions: Predictions, names: list[str]) -> dict[str, Any]:
        """Return the scores for each output."""
        return {}

    def resample_scorer(self, predictions: Predictions) -> Scorer:
        """Return a function that scores a bootstrap resample, as `score` would but for its ECE."""
        return lambda rows: self.score(predictions.take(rows))


def in_order(names: Iterable[str]) -> list[str]:
    """Return the distinct names, sorted. If all are whole numbers, they sort by value."""
    present = set(names)
    if all(name.removeprefix("-").isdecimal() and len(name) < 20 for name in present):
        return sorted(present, key=lambda name: (int(name), name))
    return sorted(present)


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """Return the expected calibration error (ECE), over bins of equal width."""
    bins = np.ceil(confidences * CALIBRATION_BINS).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(confidences))


def per_class_scores(
    answers: np.ndarray, guesses: np.ndarray, names: Sequence[str]
) -> dict[str, Scores]:
    """Return each class's precision, recall, F1 and support, from indices or indicator matrices."""
    from sklearn.metrics import precision_recall_fscore_support

    *shares, support = precision_recall_fscore_support(
        answers, guesses, labels=np.arange(len(names)), zero_division=0
    )
    rows = zip(*(column.tolist() for column in (*shares, support.astype(int))), strict=True)
    keys = ("precision", "recall", "f1", "support")
    return {name: dict(zip(keys, row, strict=True)) for name, row in zip(names, rows, strict=True)}


def f1_scorer(answers: "csr_array", guesses: "csr_array") -> Scorer:
    """Return a scorer of accuracy and F1 for resamples of two indicator matrices, [rows, labels].

    scikit-learn would check all its input again for each resample, which takes many times longer.
    """
    hits, totals = (answers * guesses).T, (answers + guesses).T
    is_right = totals.sum(0) == 2 * hits.sum(0)

    def score(rows: np.ndarray) -> Scores:
        weights = np.bincount(rows, minlength=len(is_right))
        twice_hits, total = 2 * (hits @ weights), totals @ weights
        return {
            "accuracy": is_right[rows].mean(),
            "micro_f1": twice_hits.sum() / max(total.sum(), 1),
            "macro_f1": (twice_hits / total.clip(1)).sum() / max(np.count_nonzero(total), 1),
        }

    return score
