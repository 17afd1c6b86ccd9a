"""The interface of a task: its labels, loss, decisions and scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError

# The label of a row that has none, as PyTorch's losses expect it.
NO_LABEL = -100
CALIBRATION_BINS = 15


class LabelError(InputError):
    """A cell that holds no label of this task. The reader adds where it is."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class TargetStats(NamedTuple):
    """Of the training targets, for each output."""

    mean: Tensor
    deviation: Tensor


class Predictions(NamedTuple):
    """Rows to be scored. `targets` may have more outputs than the model."""

    logits: Tensor  # [texts, outputs]
    targets: Tensor
    thresholds: Tensor  # Like `logits`: the probability from which a multi-label model says yes.

    @classmethod
    def of(cls, logits: Tensor, targets: Tensor, thresholds: list | None = None) -> "Predictions":
        return cls(logits, targets, logits.new_tensor(thresholds or 0.5).expand_as(logits))

    def take(self, rows: Any) -> "Predictions":
        return Predictions(*(column[rows] for column in self))


class Task(ABC):
    """In this class, `logits` and `targets` are [..., texts, outputs]."""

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
    def read(self, cells: Sequence[Any], separator: str | None = None) -> list[Any]:
        """The label in each cell, or None where there is none."""

    def separator(self, cells: Sequence[Any], known: str | None = None) -> str | None:
        """The mark between the labels in one cell. `known` is the one that a model saved."""
        return None

    @abstractmethod
    def resembles(self, cells: Sequence[Any], column: str) -> bool:
        """Whether the cells look as if they were meant for this task."""

    @abstractmethod
    def outputs(self, labels: Sequence[Any]) -> list[str]:
        """The names of the model's outputs for these labels."""

    @abstractmethod
    def strata(self, labels: Sequence[Any]) -> list[str]:
        """A group for each row, which splits keep in proportion."""

    @abstractmethod
    def encode(self, labels: Sequence[Any], outputs: Sequence[str]) -> np.ndarray:
        """The model's `labels` input. None becomes `NO_LABEL`."""

    def cell_encoder(
        self, cells: Sequence[Any], config: ModelConfig
    ) -> Callable[[Sequence[Any]], np.ndarray]:
        """Decide from `cells` how a dataset writes its labels, and return its splits' `encode`."""
        return lambda cells: self.encode(self.read(cells), config.labels)

    def check(self, labels: Sequence[Any]) -> None:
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
        """The targets that the logits expect: probabilities, or values."""

    def target_stats(self, targets: Tensor) -> TargetStats:
        mean = (targets.sum(0) + 1) / (len(targets) + 2)
        return TargetStats(mean, (mean * (1 - mean)).sqrt())

    def start(self, stats: TargetStats) -> tuple[float, Tensor]:
        """The scale and the bias with which an untrained network gives the average answer."""
        return 1.0, torch.zeros_like(stats.mean)

    def offsets(self, stats: TargetStats) -> Tensor:
        """Added to the logits in training, so that they favour no class for being common."""
        return torch.zeros_like(stats.mean)

    def smooth(self, targets: Tensor, stats: TargetStats, smoothing: float) -> Tensor:
        return targets

    def teacher_targets(self, teacher_logits: Tensor, temperature: float) -> Tensor:
        return self.expectations(teacher_logits.float() / temperature)

    def row_weights(self, targets: Tensor) -> Tensor:
        """How much each row counts for the linear heads. The mean is one."""
        return torch.ones(len(targets))

    @abstractmethod
    def linear_targets(self, targets: Tensor) -> Tensor:
        """What ridge regression should fit, to come out on the scale of the logits."""

    def value_offset(self, labels: np.ndarray) -> float:
        """What is subtracted from the training labels, so that single precision can hold them."""
        return 0

    def value_range(self, labels: np.ndarray) -> list[float] | None:
        return None

    def calibrate(self, logits: Tensor, targets: Tensor) -> tuple[float, list[float] | None]:
        """Fit a last factor on the logits, and each label's threshold, to validation rows."""
        return 1.0, None

    # Answers.

    @abstractmethod
    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        """[items]: the log-odds of each item's `favoured` output, or the value."""

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """[items, 1 or labels]: how far each item's `shares` speak for its text's answer.

        `origin` is the logits of an average text.
        """
        return shares

    def target_support(self, support: Tensor, targets: Tensor) -> Tensor:
        """[items]: the support for an item's `targets`, from which the evidence policy learns."""
        return support[:, 0]

    @abstractmethod
    def uncertainty(self, logits: Tensor, config: ModelConfig) -> Tensor:
        """Return [texts], from 0 for a certain answer to 1."""

    @abstractmethod
    def score(self, found: Predictions) -> dict[str, float]:
        """Scores that are one number each."""

    def details(self, found: Predictions, names: list[str]) -> dict:
        """Scores for each output."""
        return {}


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted, whole numbers by their value."""
    present = set(names)
    if all(name.removeprefix("-").isdecimal() and len(name) < 20 for name in present):
        return sorted(present, key=lambda name: (int(name), name))
    return sorted(present)


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    bins = np.ceil(confidences * CALIBRATION_BINS).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(confidences))


def f1_scores(hits: Tensor, guessed: Tensor, wanted: Tensor) -> Tensor:
    return 2 * hits.double() / (guessed + wanted).clamp(min=1)


def per_class(names: Sequence[str], hits: Tensor, guessed: Tensor, wanted: Tensor) -> dict:
    shares = (hits.double() / total.clamp(min=1) for total in (guessed, wanted))
    columns = (one.tolist() for one in (*shares, f1_scores(hits, guessed, wanted), wanted.long()))
    keys = ("precision", "recall", "f1", "support")
    rows = zip(names, *columns, strict=True)
    return {name: dict(zip(keys, row, strict=True)) for name, *row in rows}
