"""The interface of a task: its labels, loss, decisions and scores."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsk_hf.errors import InputError

# The label of a row that has none, as PyTorch's losses expect it.
NO_LABEL = -100
# The best label is a toss-up if it leads by less than this much probability.
TOSS_UP = 0.15
CALIBRATION_BINS = 15


class LabelError(InputError):
    """A cell that holds no label of this task. The reader adds where it is."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class Spread(NamedTuple):
    """Of the training targets, for each output."""

    mean: Tensor
    deviation: Tensor


class Task(ABC):
    """In this class, `logits` and `targets` are [..., texts, outputs]."""

    name: ClassVar[str]
    problem_type: ClassVar[str]
    metric: ClassVar[str]  # The score that picks the best checkpoint.
    max_outputs: ClassVar[int]
    blank_is_answer: ClassVar[bool] = False  # Whether an empty cell says "none of the labels".
    evidence_per_label: ClassVar[bool] = False
    reward_scale: ClassVar[float] = 1.0  # Brings the log-likelihood to about that of one label.
    softens: ClassVar[bool] = False  # Whether `soften` does anything.
    fits_bias: ClassVar[bool] = True  # Whether calibration may move each output as a whole.

    # From a table to targets.

    @abstractmethod
    def read(self, cells: Sequence[Any]) -> list[Any]:
        """The label in each cell, or None where there is none."""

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

    def encode_cells(
        self, cells: Sequence[Any], names: Sequence[str] | None, outputs: Sequence[str]
    ) -> np.ndarray:
        """As `encode`, for a `datasets` column, whose class numbers may have `names`."""
        return self.encode(self.read(cells), outputs)

    def check(self, labels: Sequence[Any]) -> None:
        """Refuse labels from which nothing can be learned."""
        if len(set(labels)) < 2:
            raise InputError(f"every row has the label {labels[0]!r}; training needs two classes")
        if (count := len(self.outputs(labels))) > self.max_outputs:
            raise InputError(f"the data has {count:,} classes; the limit is {self.max_outputs:,}")

    def targets(self, labels: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
        """Return the targets, and which rows have any."""
        values = labels.float().reshape(len(labels), outputs)
        known = ~((values == NO_LABEL) | values.isnan()).all(-1)
        return values.nan_to_num() * known[:, None], known

    # Training.

    @abstractmethod
    def log_likelihood(self, logits: Tensor, targets: Tensor, spread: Spread | None) -> Tensor:
        """[..., texts]. Less this is the loss, and this is the policy's reward."""

    @abstractmethod
    def expectations(self, logits: Tensor) -> Tensor:
        """The targets that the logits expect: probabilities, or values."""

    def spread(self, targets: Tensor) -> Spread:
        mean = (targets.sum(0) + 1) / (len(targets) + 2)
        return Spread(mean, (mean * (1 - mean)).sqrt())

    def start(self, spread: Spread) -> tuple[float, Tensor]:
        """The scale and the bias with which an untrained network gives the average answer."""
        return 1.0, torch.zeros_like(spread.mean)

    def offsets(self, spread: Spread) -> Tensor:
        """Added to the logits in training, so that they favour no class for being common."""
        return torch.zeros_like(spread.mean)

    def soften(self, targets: Tensor, spread: Spread, smoothing: float) -> Tensor:
        return targets

    def taught(self, teacher_logits: Tensor, temperature: float) -> Tensor:
        return self.expectations(teacher_logits.float() / temperature)

    def row_weights(self, targets: Tensor) -> Tensor:
        """How much each row counts for the linear parts. The mean is one."""
        return torch.ones(len(targets))

    @abstractmethod
    def linear_targets(self, targets: Tensor) -> Tensor:
        """What ridge regression should fit, to come out on the scale of the logits."""

    def limits(self, targets: Tensor) -> dict[str, Any]:
        """Settings for the config that follow from all the targets."""
        return {}

    def finish_calibration(self, logits: Tensor, targets: Tensor) -> tuple[float, dict[str, Any]]:
        """From validation rows: a last factor on the logits, and settings for the config."""
        return 1.0, {}

    # Answers.

    @abstractmethod
    def margin(self, logits: Tensor, favoured: Tensor) -> Tensor:
        """[items]: the log-odds of each item's `favoured` output, or the value."""

    def support(self, shares: Tensor, logits: Tensor, favoured: Tensor, origin: Tensor) -> Tensor:
        """[items, 1 or labels]: how far each item's `shares` speak for its text's answer.

        `origin` is the logits of an average text.
        """
        return shares

    def reasons(self, support: Tensor, targets: Tensor) -> Tensor:
        """[items]: the support for an item's `targets`, from which the evidence policy learns."""
        return support[:, 0]

    @abstractmethod
    def doubt(self, logits: Tensor, config: Any) -> Tensor:
        """[texts], from 0 to 1: how much a label for each text would settle."""

    @abstractmethod
    def decide(self, logits: Tensor, config: Any) -> list[dict[str, Any]]:
        """For each text, the fields of its `Document`."""

    @abstractmethod
    def score(self, logits: Tensor, targets: Tensor, config: Any) -> dict[str, float]:
        """Scores that are one number each. `targets` may have more outputs than the model."""

    def details(self, logits: Tensor, targets: Tensor, config: Any, names: list[str]) -> dict:
        """Scores for each output."""
        return {}


def label_name(cell: Any) -> str:
    """A table without a type for whole numbers holds 1 as 1.0."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return unicodedata.normalize("NFC", str(int(cell) if is_whole else cell).strip())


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
